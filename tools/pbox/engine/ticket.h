/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What "create" leaves for the other verbs.  They need no host's file then, so a container can be
 * ended whatever has become of that.
 */
#ifndef PBOX_ENGINE_TICKET_H
#define PBOX_ENGINE_TICKET_H

#include "engine/invocation.h"
#include "engine/spec.h"

#define TICKET_FORMAT	1
/* A copy in the session's folder, which tells that it is an engine's. */
#define TICKET_FILE	"container.json"

/**
 * struct ticket - one container
 * @runtime: the path of the wrapped runtime
 * @is_crun: that is crun, and not runc
 * @state: the state folder
 * @session: the id of its session
 * @bundle: its folder
 * @env: the variables that each of its processes gets, as a list; or NULL
 * @ceilings: what an update may not exceed
 */
struct ticket {
	char *runtime;
	bool is_crun;
	char *state;
	char *session;
	char *bundle;
	json_t *env;
	struct ceilings ceilings;
};

#define __autoticket	__cleanup(ticket_free)

/* Where they all are, made if it is missing.  Free it. */
int ticket_folder(char **path, struct pb_error *err);

json_t *ticket_to_json(const struct ticket *ticket);
/* Also makes its state folder the caller's, as does ticket_load(). */
int ticket_from_json(struct ticket *ticket, const json_t *doc, struct pb_error *err);

/* These go by the --root and the id of @call. */
int ticket_save(const struct ticket *ticket, const struct invocation *call, struct pb_error *err);
/* ENOENT if there is none. */
int ticket_load(struct ticket *ticket, const struct invocation *call, struct pb_error *err);
void ticket_remove(const struct invocation *call);
void ticket_free(struct ticket *ticket);

#endif /* PBOX_ENGINE_TICKET_H */
