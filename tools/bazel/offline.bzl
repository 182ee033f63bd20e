"""Stand-ins for the rule sets that even an empty workspace makes Bazel download.

They hold just enough for Bazel 4 and 7 to load their own packages.
"""

def _stand_in(ctx):
    for entry in ctx.path(ctx.attr._package).dirname.get_child("offline").get_child(ctx.name).readdir():
        ctx.symlink(entry, entry.basename)

_stand_in_repository = repository_rule(
    implementation = _stand_in,
    attrs = {"_package": attr.label(default = Label("//tools/bazel:BUILD"))},
    local = True,
)

# buildifier: disable=unnamed-macro
def offline_rule_sets():
    """Lets a workspace build with no network. Rule sets that it has already declared are kept."""
    for name in ["bazel_skylib", "remote_coverage_tools", "rules_cc", "rules_java", "rules_python"]:
        if not native.existing_rule(name):
            _stand_in_repository(name = name)
