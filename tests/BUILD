exports_files([
    "cases.sh",
    "launch",
    "leaks.supp",
])
