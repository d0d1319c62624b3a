// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/stat.h>

#include "engine/ticket.h"
#include "evidence/digest.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/ids.h"
#include "session/stored.h"

#define FOLDER	RUN_FOLDER "/containers"

int ticket_folder(char **path, struct pb_error *err)
{
	if ((mkdir(RUN_FOLDER, 0711) && errno != EEXIST) || (mkdir(FOLDER, 0700) && errno != EEXIST))
		return pb_fail_errno(err, "cannot make %s", FOLDER);
	*path = xstrdup(FOLDER);
	return 0;
}

static char *path_of(const struct invocation *call, struct pb_error *err)
{
	__autofree char *key = xasprintf("%s %s", call->id, option_get(call->globals, "root") ?: "");
	char hash[SHA256_HEX_SIZE];

	return digest_of(key, strlen(key), hash, err) ? NULL : path_join(FOLDER, hash);
}

json_t *ticket_to_json(const struct ticket *ticket)
{
	return must(json_pack("{si,sO*,so,so*,so,so,so,sI,sI,sI}", "format", TICKET_FORMAT,
			      "env", ticket->env,
			      "runtime", stored_string(ticket->runtime),
			      "is_crun", ticket->is_crun ? json_true() : NULL,
			      "state", stored_string(ticket->state),
			      "session", stored_string(ticket->session),
			      "bundle", stored_string(ticket->bundle),
			      "memory", (json_int_t)ticket->ceilings.memory,
			      "pids", (json_int_t)ticket->ceilings.pids,
			      "cpu_quota", (json_int_t)ticket->ceilings.cpu_quota));
}

int ticket_from_json(struct ticket *ticket, const json_t *doc, struct pb_error *err)
{
	*ticket = (struct ticket) {
		.runtime = stored_text(json_object_get(doc, "runtime")),
		.is_crun = json_is_true(json_object_get(doc, "is_crun")),
		.state = stored_text(json_object_get(doc, "state")),
		.session = stored_text(json_object_get(doc, "session")),
		.bundle = stored_text(json_object_get(doc, "bundle")),
		.env = json_incref(json_object_get(doc, "env")),
		.ceilings.memory = json_integer_value(json_object_get(doc, "memory")),
		.ceilings.pids = json_integer_value(json_object_get(doc, "pids")),
		.ceilings.cpu_quota = json_integer_value(json_object_get(doc, "cpu_quota")),
	};
	if (!ticket->runtime || !ticket->state || !ticket->session || !ticket->bundle)
		return pb_fail(err, EBADMSG, "the container's ticket in %s is damaged", FOLDER);
	return setenv("PBOX_STATE", ticket->state, 1) ? pb_fail_errno(err, "cannot set PBOX_STATE") : 0;
}

int ticket_save(const struct ticket *ticket, const struct invocation *call, struct pb_error *err)
{
	__autofree char *path = path_of(call, err);

	return path ? stored_write(AT_FDCWD, path, ticket_to_json(ticket), err) : -err->code;
}

int ticket_load(struct ticket *ticket, const struct invocation *call, struct pb_error *err)
{
	__autofree char *path = path_of(call, err);
	__autojson json_t *doc = NULL;
	int ret = path ? stored_read(AT_FDCWD, path, TICKET_FORMAT, &doc, err) : -err->code;

	/* Engines know these words. */
	if (ret == -ENOENT)
		return pb_fail(err, ENOENT, "container '%s' does not exist, or is not pbox's",
			       call->id);
	return ret ?: ticket_from_json(ticket, doc, err);
}

void ticket_remove(const struct invocation *call)
{
	struct pb_error ignored;
	__autofree char *path = path_of(call, &ignored);

	if (path)
		unlink(path);
}

void ticket_free(struct ticket *ticket)
{
	free(ticket->runtime);
	free(ticket->state);
	free(ticket->session);
	free(ticket->bundle);
	json_decref(ticket->env);
}
