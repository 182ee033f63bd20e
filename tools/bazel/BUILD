# Rules and macros. offline/ holds the stand-ins that WORKSPACE and MODULE.bazel name.
