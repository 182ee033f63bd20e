// State that a layer above the tasks keeps in a context, as the first member of its own.
#ifndef INLAYI_TASK_ATTACHMENT_H
#define INLAYI_TASK_ATTACHMENT_H

#include <inlay/context.h>

typedef struct inlayi_attachment {
    void (*trim)(inlay_context *context);   // at inlay_trim
    void (*finish)(inlay_context *context); // before the wait in inlay_close
    void (*close)(inlay_context *context);  // after it, when every rank is closing
    int served; // how many of its objects other ranks may reach only while this one polls MPI
} inlayi_attachment;

#endif
