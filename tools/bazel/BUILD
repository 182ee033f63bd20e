# Rules and macros. offline/ holds the stand-ins that WORKSPACE names.
