/* SPDX-License-Identifier: GPL-2.0 */
/* Made-up records, and pbox's commands run on them in the fixture's folder. */
#ifndef TESTS_REPLAY_FIXTURE_H
#define TESTS_REPLAY_FIXTURE_H

#include "evidence_fixture.h"

#define WORDS(...)	((const char *[]){ __VA_ARGS__, NULL })

/*
 * Each event is its type, a space, and its fields in JSON with ' for ".  So is @values, the
 * settings.  A "data" of more than 100 bytes becomes a blob.
 */
void record_make(const char *path, const char *values, const char *const *events);
json_t *record_json(const char *text);

/* In a child, as main() would, with the state folder "state".  It writes to NAME and NAME.err. */
pid_t pbox_start(int input, const char *name, const char *const *words);
int pbox_wait(pid_t pid);
#define pbox(...)	pbox_wait(pbox_start(-1, "out", WORDS(__VA_ARGS__)))

/* That file has @text in it. */
void expect_said(const char *path, const char *text);
void expect_unsaid(const char *path, const char *text);
void expect_file(const char *path, const void *data, size_t len);

#endif /* TESTS_REPLAY_FIXTURE_H */
