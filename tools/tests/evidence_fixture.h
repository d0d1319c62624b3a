/* SPDX-License-Identifier: GPL-2.0 */
/* A scratch folder to work in, and evidence to put in it. */
#ifndef TESTS_EVIDENCE_FIXTURE_H
#define TESTS_EVIDENCE_FIXTURE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "evidence/verify.h"

/* Tests run inside a new folder, which has a key in "key.pem". */
#define folder_test(fn)	cmocka_unit_test_setup_teardown(fn, folder_enter, folder_leave)

extern struct signing_key *folder_key;

int folder_enter(void **state);
int folder_leave(void **state);
void folder_remove(const char *path);
/* Makes the folders that lead to @path. */
void folder_put(const char *path, const void *data, size_t len);
void folder_put_text(const char *path, const char *text);
/* With a NUL added.  @len may be NULL.  Free it. */
char *folder_get(const char *path, size_t *len);
int folder_entries(const char *path);

/* Seals @ev as a Tier 0 session that lost no events, and returns the result. */
int folder_seal(struct evidence *ev, struct pb_error *err);
/* A sealed folder with three events, a blob and config.json. */
void folder_make_evidence(const char *path);
/* Verifies against the fixture's key. */
int folder_verify(const char *path, struct pb_error *err);

void expect_ok(int ret, const struct pb_error *err);
/* @ret is -@code, and the message contains @text. */
void expect_error(int ret, const struct pb_error *err, int code, const char *text);
/* Consumes @value. */
void expect_json(json_t *value, const char *canonical);

/* The same numbers on every run. */
uint64_t seeded_next(uint64_t *state);

#endif /* TESTS_EVIDENCE_FIXTURE_H */
