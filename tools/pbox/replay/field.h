/* SPDX-License-Identifier: GPL-2.0 */
/* The fields of an event that was read back.  One of the wrong type is as good as absent. */
#ifndef PBOX_REPLAY_FIELD_H
#define PBOX_REPLAY_FIELD_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "error.h"

/* Or "". */
const char *field_text(const json_t *event, const char *name);
bool field_is(const json_t *event, const char *name, const char *text);
/* Not negative; or 0. */
uint64_t field_count(const json_t *event, const char *name);
/* In ns; or 0. */
uint64_t field_time(const json_t *event, const char *name);

/* These undo evidence_with_bytes() and its kin, or return NULL.  The first adds a NUL. */
char *field_bytes(const json_t *event, const char *name, size_t *len);
char *field_string(const json_t *event, const char *name);
char **field_strings(const json_t *event, const char *name);
/* As --user takes it, for a command or a copy; NULL is the default.  Free it. */
char *field_user(const json_t *event);

/* Fails with EBADMSG, and names the event. */
int field_malformed(const json_t *event, const char *name, struct pb_error *err);
/* Names the event before the error's text. */
int event_context(const json_t *event, struct pb_error *err);

#endif /* PBOX_REPLAY_FIELD_H */
