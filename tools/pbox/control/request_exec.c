// SPDX-License-Identifier: GPL-2.0
/*
 * The request "exec", with the client's three streams:
 *
 *	"argv"		its words
 *	"options"	[NAME, VALUE] for each setting of a command, and for its "role"
 *	"here"		the client's working folder, or null
 *	"size"		for a terminal, [ROWS, COLUMNS]; else null
 *	"notices"	the client's stderr is a person's
 *	"raw"		and is in raw mode
 *
 * A message has "signal" or "size".  The reply is the outcome, with the session's "id".
 */
#include <signal.h>
#include <string.h>

#include "control/call.h"
#include "control/protocol.h"
#include "session/alloc.h"
#include "session/caller.h"
#include "session/fs.h"
#include "session/stored.h"

struct client {
	struct call *call;
	struct caller caller;
	char **argv;
	bool gone;
};

static void free_client(struct client *client)
{
	session_unnotify(&client->caller.errors);
	caller_close(&client->caller);
	strings_free(client->argv);
	free(client);
}

static void reply(struct caller *caller)
{
	struct client *client = container_of(caller, struct client, caller);
	json_t *outcome = outcome_to_json(&caller->outcome);
	struct call *call = client->call;

	xjson_set(outcome, "id", json_string(call->session->record.id));
	free_client(client);
	call_reply(call, outcome);
}

static void on_end(struct caller *caller)
{
	struct client *client = container_of(caller, struct client, caller);

	session_unnotify(&caller->errors);
	client->call->lingers = true;
	if (client->gone)
		reply(caller);
	else
		caller_deliver(caller);
}

static void on_message(struct call *call, const json_t *message)
{
	json_int_t number = json_integer_value(json_object_get(message, "signal"));
	struct client *client = call->state;
	struct winsize size;

	if (number > 0 && number < NSIG)
		caller_interrupt(&client->caller, (int)number);
	if (client->caller.exec && protocol_size(message, &size))
		exec_resize(client->caller.exec, &size);
}

static void on_cancel(struct call *call, enum call_cut why)
{
	struct client *client = call->state;
	struct pb_error err;

	if (why == CALL_SESSION_STOPS) {
		session_why_ended(call->session, &err);
		caller_abort(&client->caller, &err);
	} else if (client->caller.exec) {
		client->gone = true;
		caller_interrupt(&client->caller, SIGKILL);
	} else {
		reply(&client->caller);
	}
}

static int read_words(const json_t *words, char ***argv, struct pb_error *err)
{
	size_t count = json_array_size(words), i;

	*argv = must(calloc(count + 1, sizeof(**argv)));
	for (i = 0; i < count && ((*argv)[i] = stored_text(json_array_get(words, i))); i++)
		;
	return count && i == count ? 0 : pb_fail(err, EBADMSG, "the request has no list of words");
}

static int read_options(const json_t *options, struct config *config, enum pbox_role_id *role,
			struct pb_error *err)
{
	for (size_t i = 0; i < json_array_size(options); i++) {
		const json_t *pair = json_array_get(options, i);
		const char *name = json_string_value(json_array_get(pair, 0)) ?: "";
		__autofree char *value = stored_text(json_array_get(pair, 1));
		const struct setting *setting = setting_find(name);

		if (value && !strcmp(name, "role")) {
			if (pb_parse_role(value, role, err))
				return pb_context(err, "--role");
			continue;
		}
		if (!value || !setting || !(setting->flags & SETTING_EXEC))
			return pb_fail(err, EOPNOTSUPP, "the session's pbox %s takes no --%.64s",
				       PBOX_VERSION, name);
		if (config_set(config, setting, value, err))
			return pb_context(err, "--%s", name);
	}
	return 0;
}

static int exec_request_start(struct call *call, struct pb_error *err)
{
	__cleanup(config_free) struct config config = {};
	const json_t *fields = call->request;
	__autofree char *here = stored_text(json_object_get(fields, "here"));
	struct exec_request request = {
		.config = &config.exec,
		.here = here,
		.pid = call->peer.pid,
		.input = call->fds[STDIN_FILENO],
	};
	struct client *client = xnew(struct client);
	struct caller *caller = &client->caller;
	int ret;

	client->call = call;
	caller->ended = on_end;
	caller->delivered = reply;
	request.tty = protocol_size(fields, &request.size);
	ret = read_words(json_object_get(fields, "argv"), &client->argv, err) ?:
	      read_options(json_object_get(fields, "options"), &config, &request.role, err) ?:
	      caller_open(caller, call->session->loop, call->fds[STDOUT_FILENO],
			  call->fds[STDERR_FILENO], err);
	request.argv = client->argv;
	ret = ret ?: caller_start(caller, call->session, &request, err);
	if (ret) {
		free_client(client);
		return ret;
	}

	for (size_t i = 0; i < ARRAY_SIZE(call->fds); i++)
		close_fd(&call->fds[i]);
	caller->errors.raw = json_is_true(json_object_get(fields, "raw"));
	if (json_is_true(json_object_get(fields, "notices")))
		session_notify(call->session, &caller->errors);
	call->state = client;
	call->message = on_message;
	call->cancel = on_cancel;
	return 0;
}

const struct request request_exec = { .name = "exec", .nr_fds = 3, .start = exec_request_start };
