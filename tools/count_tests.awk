# Reads Bazel's build events (JSON, one a line). Lists what failed or was skipped, then prints
# "N passed, N failed, N skipped". The variable `status` is Bazel's exit status.
#
# A test counts once for each cmocka case in its log, however many ranks printed it, or once if it
# has none. A target that did not build, or failed outside its cases, is one failure more.

function field(name) {
    if (!match($0, "\"" name "\":\"[^\"]*"))
        return ""
    return substr($0, RSTART + length(name) + 4, RLENGTH - length(name) - 4)
}

function count(result, what) {
    total[result]++
    if (result != "OK")
        print tolower(result) ": " what
}

# Returns whether a case failed. The other parameters are local variables.
function count_cases(label, path, passed,    line, word, name, names, results, why, said, n, i, failed) {
    while ((getline line < path) > 0) {
        if (line !~ /^\[ +(OK|FAILED|SKIPPED) +\] / || line ~ /test\(s\)/) {
            said = line ~ /^\[/ ? "" : line
            continue
        }
        split(line, word, " ")
        name = substr(line, 14)
        if (!(name in results)) {
            names[n++] = name
            why[name] = word[2] == "SKIPPED" && said != "" ? " (" said ")" : ""
        }
        if (!(name in results) || results[name] == "OK" || word[2] == "FAILED")
            results[name] = word[2]
    }
    close(path)
    for (i = 0; i < n; i++) {
        count(results[names[i]], label " " names[i] why[names[i]])
        failed = failed || results[names[i]] == "FAILED"
    }
    if (n == 0 && passed)
        count("OK", label)
    return failed
}

function fail_once(label) {
    if (!(label in broken))
        count("FAILED", label)
    broken[label] = 1
}

/^\{"id":\{"targetConfigured"/ {
    if (/"testSize"/)
        is_test[field("label")] = 1
    if (/"aborted"/)
        fail_once(field("label"))
}

/^\{"id":\{"targetCompleted"/ && !/"success":true/ {
    if (field("reason") != "SKIPPED")
        fail_once(field("label"))
    else if (field("label") in is_test)
        count("SKIPPED", field("label"))
}

/^\{"id":\{"testSummary"/ && field("reason") != "SKIPPED" {
    passed = field("overallStatus") == "PASSED"
    if (!count_cases(field("label"), substr(field("uri"), length("file://") + 1), passed) && !passed)
        fail_once(field("label"))
}

END {
    if (status != 0 && !total["FAILED"])
        count("FAILED", "Bazel, with status " status)
    printf "%d passed, %d failed, %d skipped\n", total["OK"], total["FAILED"], total["SKIPPED"]
    exit total["FAILED"] > 0
}
