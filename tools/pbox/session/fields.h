/* SPDX-License-Identifier: GPL-2.0 */
/* The fields of an event that comes in floods, gathered without building a JSON object. */
#ifndef PBOX_FIELDS_H
#define PBOX_FIELDS_H

#include "evidence/evidence.h"

/**
 * struct fields - zeroed, there are none
 * @members: those that need no memory; their keys and texts are borrowed
 * @count: how many those are
 * @rest: an object of the others, or NULL
 *
 * They are encoded soonest if they are added in the order of their keys.
 */
struct fields {
	struct jcs_member members[EVIDENCE_MAX_MEMBERS];
	size_t count;
	json_t *rest;
};

void fields_integer(struct fields *fields, const char *key, long long integer);
void fields_flag(struct fields *fields, const char *key);
/* As evidence_with_string() and evidence_with_strings(). */
void fields_string(struct fields *fields, const char *key, const char *text);
void fields_strings(struct fields *fields, const char *key, char *const *list);
/* Returns all of them as an object, which is the caller's, and leaves none. */
json_t *fields_to_json(struct fields *fields);

#endif /* PBOX_FIELDS_H */
