#include "tools/pblas/mpi_check.h"

#include <unistd.h>

#include "tools/common.h"
#include "tools/pblas/libraries.h"

// This function may be called before MPI_Init, and takes no handle, so it is safe in any MPI.
#define VERSION_CALL "PMPI_Get_library_version"

typedef struct mpi_name {
    char text[16384]; // twice what MPICH may write
} mpi_name;

// Such as "Open MPI v4.1.4" or "MPICH Version: 4.0.2".
static void name_mpi(const void *version_call, mpi_name *name) {
    int (*call)(char *, int *), length = 0;
    memcpy(&call, &version_call, sizeof call);
    name->text[0] = '\0';
    call(name->text, &length);
    name->text[strcspn(name->text, ",\n")] = '\0';
    for (char *tab = name->text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
}

static void require_same(const char *self, const void *ours, const void *theirs) {
    mpi_name our_name, their_name;
    if (!theirs || theirs == ours)
        return;
    name_mpi(ours, &our_name);
    name_mpi(theirs, &their_name);
    if (strcmp(our_name.text, their_name.text) == 0) // one library wraps the other
        return;
    fprintf(stderr,
            "inlay: %s was built for %s (%s), but this program uses %s (%s). Build it for that "
            "one: MPICC=<its mpicc> tools/install PREFIX\n",
            self, our_name.text, inlayi_library_path(ours), their_name.text,
            inlayi_library_path(theirs));
    _exit(1);
}

// Runs at load time. The first call would be too late: a preloaded library's MPI may come first in
// the search order, and the program then crashes in that MPI.
__attribute__((constructor)) void require_one_mpi(void) {
    const char *self = inlayi_library_path(VERSION_CALL); // the file that holds this string
    const void *ours = library_symbol(self, VERSION_CALL);
    if (!ours) // MPI is linked statically
        return;
    require_same(self, ours, library_symbol(NULL, VERSION_CALL));
    library other;
    for (int i = 0; library_at(i, &other); i++)
        if (strstr(other.name, "mpi")) // only these, since dlopen may run constructors early
            require_same(self, ours, library_symbol(other.path, VERSION_CALL));
}
