/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The sandbox's end of a copy: a child of the Supervisor's with the rights of a
 * user inside.  It is in neither the sandbox's cgroup nor its PID namespace, so
 * the sandbox cannot reach it, and the guard takes nothing that it does for the
 * sandbox's own.
 */
#ifndef PBOX_COPY_WORKER_H
#define PBOX_COPY_WORKER_H

#include "session/session.h"
#include "session/user.h"

/**
 * struct errand - what a worker is to do
 * @inward: it receives
 * @path: inside; absolute once the errand is prepared
 * @here: the client's working folder, which is Tier 0's default; or NULL
 * @cwd: in a guest, the session's working folder; else NULL
 * @user_name: as it was given, or NULL for the default; once prepared, that in force
 * @parents: as in &struct side, like @one_file and @max_size
 * @one_file: see @parents
 * @max_size: see @parents
 * @user: who that is, once the errand is prepared
 * @changes_user: it is not simply the Supervisor's own
 */
struct errand {
	bool inward;
	char *path;
	char *here;
	char *cwd;
	char *user_name;
	bool parents;
	bool one_file;
	uint64_t max_size;
	struct user user;
	bool changes_user;
};

int errand_prepare(struct errand *errand, struct session *session, struct pb_error *err);
void errand_free(struct errand *errand);

/* Returns a non-blocking link to it.  It exits with 0 only if its part is complete. */
int worker_start(const struct errand *errand, struct session *session, struct child *worker,
		 struct pb_error *err);

#endif /* PBOX_COPY_WORKER_H */
