/* SPDX-License-Identifier: GPL-2.0 */
/* What exec.c uses of exec_record.c and exec_streams.c. */
#ifndef PBOX_EXEC_PARTS_H
#define PBOX_EXEC_PARTS_H

#include "session/exec.h"

void exec_make_environment(struct exec *exec);
/* Gives it its number. */
int exec_note_command(struct exec *exec, struct pb_error *err);
void exec_note_resize(const struct exec *exec);
/* Fills exec->outcome, and consumes @fields, which tell of its input. */
void exec_note_exit(struct exec *exec, const struct exec_end *end, json_t *fields);

/* Makes its streams, and has the tier start it. */
int exec_launch(struct exec *exec, struct pb_error *err);
void exec_close_streams(struct exec *exec);

#endif /* PBOX_EXEC_PARTS_H */
