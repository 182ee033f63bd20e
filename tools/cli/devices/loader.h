// Where the dynamic loader looks for a library that is named without a folder.
#ifndef INLAY_CLI_DEVICES_LOADER_H
#define INLAY_CLI_DEVICES_LOADER_H

// The folders of LD_LIBRARY_PATH, of the program's run path and of the system, a line each and in
// the loader's order. The caller frees the string. NULL if the loader does not tell.
char *loader_folders(void);

#endif
