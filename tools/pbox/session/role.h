/* SPDX-License-Identifier: GPL-2.0 */
/* What a role is at every tier.  Documentation/roles.rst describes them. */
#ifndef PBOX_SESSION_ROLE_H
#define PBOX_SESSION_ROLE_H

#include <jansson.h>

#include "evidence/guarantees.h"
#include "names.h"

/* Where a command has its channel for notes, and the variable that says so. */
#define ROLE_NOTES_FD		3
#define ROLE_NOTES_VARIABLE	"NOTES_FD=3"
/* Calls of tools at a time; and with the other roles, a session's containers. */
#define ROLE_TOOLS_MAX		128
#define ROLE_CONTAINERS_MAX	(PBOX_ROLE_TOOL + ROLE_TOOLS_MAX)

/**
 * struct role_kind - how the roles differ
 * @title: for messages
 * @takes_notes: its commands get a channel for notes
 * @guarantee: says that it ran inside
 */
struct role_kind {
	const char *title;
	bool takes_notes;
	int guarantee;
};

extern const struct role_kind role_kinds[__PBOX_ROLE_COUNT];

/* Returns @fields, which name @role unless that is the SUT. */
json_t *with_role(json_t *fields, enum pbox_role_id role);
/* Puts @figures under "roles" in @resource, and consumes them. */
void role_add_figures(json_t *resource, enum pbox_role_id role, json_t *figures);

#endif /* PBOX_SESSION_ROLE_H */
