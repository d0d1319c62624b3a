// SPDX-License-Identifier: GPL-2.0
#include <signal.h>
#include <sys/stat.h>

#include "control/protocol.h"
#include "guest/command.h"
#include "guest/session.h"
#include "session/alloc.h"
#include "session/exit.h"
#include "session/fs.h"
#include "session/stored.h"
#include "vm/settings.h"

enum { STREAM_NOTES = 3, STREAM_COUNT };

/**
 * struct command - exec->request.arg in the guest
 * @entry: in the guest's list
 * @guest: its owner
 * @id: by which the host knows it
 * @argv: its words
 * @exec: runs it
 * @launched: the tier has been asked to
 * @streams: its stdin, stdout, stderr and notes; or 0
 * @terminal: with --tty, until there is a terminal for it: the stream of its output; else 0
 */
struct command {
	LIST_ENTRY(command) entry;
	struct guest *guest;
	json_int_t id;
	char **argv;
	struct exec *exec;
	bool launched;
	int streams[STREAM_COUNT];
	int terminal;
};

static struct command *find(struct guest *guest, const json_t *fields, struct pb_error *err)
{
	json_int_t id = json_integer_value(json_object_get(fields, "id"));
	struct command *command = LIST_FIRST(&guest->commands);

	while (command && command->id != id)
		command = LIST_NEXT(command, entry);
	if (!command)
		pb_fail(err, ESRCH, "the guest has no such command");
	return command;
}

int command_prepare(struct guest *guest, const json_t *fields, json_t *reply, struct pb_error *err)
{
	struct command *command = xnew(struct command);
	__cleanup(config_free) struct config given = {};
	struct exec_request request = {
		.config = &given.exec,
		.role = (enum pbox_role_id)json_integer_value(json_object_get(fields, "role")),
		.tty = json_is_true(json_object_get(fields, "tty")),
		.arg = command,
	};
	int ret = tool_config_from_json(&given, json_object_get(fields, "tool"), err);
	struct exec *exec;

	given.exec.user = stored_text(json_object_get(fields, "user"));
	given.exec.cwd = stored_text(json_object_get(fields, "cwd"));
	command->guest = guest;
	command->id = json_integer_value(json_object_get(fields, "id"));
	command->argv = vm_texts_unpack(json_object_get(fields, "argv"));
	request.argv = command->argv;
	exec = exec_new(guest->session, &request);
	command->exec = exec;
	LIST_INSERT_HEAD(&guest->commands, command, entry);

	ret = ret ?: guest->session->tier->prepare(exec, err);
	if (ret)
		return ret;
	xjson_set(reply, "uid", json_integer(exec->user.uid));
	xjson_set(reply, "gid", json_integer(exec->user.gid));
	xjson_set(reply, "name", stored_string(exec->user.name));
	xjson_set(reply, "home", stored_string(exec->user.home));
	xjson_set(reply, "cwd", stored_string(exec->cwd));
	return 0;
}

/* Returns the command's end of it.  The modes are those of session/exec_streams.c. */
static int attach_pipe(struct command *command, int which)
{
	int ends[2] = { -1, -1 }, ours = which == STDIN_FILENO;

	if (!pipe2(ends, O_CLOEXEC))
		fchmod(ends[0], which == STREAM_NOTES ? 0222 : 0666);
	link_attach(command->guest->link, command->streams[which], ends[ours],
		    ours ? LINK_WRITES : LINK_READS);
	return ends[!ours];
}

static void on_input_failure(void *arg, int code)
{
}

static int launch(struct command *command, const int fds[STREAM_COUNT], struct pb_error *err)
{
	struct exec *exec = command->exec;
	int ret = 0;

	if (exec->request.tty) {
		ret = feed_new(exec->session, exec->number, fds[STDIN_FILENO], 0, &exec->feed, err);
		feed_on_failure(exec->feed, on_input_failure, NULL);
	}
	exec->notes = fds[STREAM_NOTES];
	ret = ret ?: exec->session->tier->launch(exec, exec->request.tty ? NULL : fds, err);
	exec->notes = -1;
	command->launched = !ret;
	return ret;
}

int command_launch(struct guest *guest, const json_t *fields, json_t *reply, struct pb_error *err)
{
	const json_t *streams = json_object_get(fields, "streams");
	struct command *command = find(guest, fields, err);
	int fds[STREAM_COUNT] = { -1, -1, -1, -1 };
	struct exec *exec;
	int ret = 0;

	if (!command)
		return -err->code;
	exec = command->exec;
	exec->number = (unsigned int)json_integer_value(json_object_get(fields, "number"));
	exec->env = vm_texts_unpack(json_object_get(fields, "env"));
	protocol_size(fields, &exec->request.size);
	for (int i = 0; i < STREAM_COUNT; i++) {
		command->streams[i] = (int)json_integer_value(json_array_get(streams, i));
		if (i == STDOUT_FILENO && exec->request.tty) {
			command->terminal = command->streams[i];
		} else if (command->streams[i]) {
			fds[i] = attach_pipe(command, i);
			if (fds[i] < 0)
				ret = pb_fail_errno(err, "cannot make a pipe in the guest");
		}
	}
	ret = ret ?: launch(command, fds, err);
	for (int i = 0; i < STREAM_COUNT; i++)
		close_fd(&fds[i]);
	return ret;
}

void command_take_terminal(struct exec *exec, int master)
{
	struct command *command = exec->request.arg;

	link_attach(command->guest->link, command->terminal, master, LINK_READS);
	command->terminal = 0;
}

static void drop_feed(struct exec *exec)
{
	feed_free(exec->feed);
	exec->feed = NULL;
}

int command_terminal(struct guest *guest, const json_t *fields, json_t *reply, struct pb_error *err)
{
	struct command *command = find(guest, fields, err);

	if (!command)
		return -err->code;
	if (!protocol_size(fields, &command->exec->request.size)) {
		drop_feed(command->exec);
		link_reset(guest->link, command->streams[STDOUT_FILENO]);
	} else if (command->exec->slave >= 0) {
		ioctl(command->exec->slave, TIOCSWINSZ, &command->exec->request.size);
	}
	return 0;
}

/* Also once it has ended, for what it has left running. */
int command_signal(struct guest *guest, const json_t *fields, json_t *reply, struct pb_error *err)
{
	int number = (int)json_integer_value(json_object_get(fields, "signal"));
	struct command *command = find(guest, fields, err);

	if (!command)
		return -err->code;
	if (command->launched)
		guest->session->tier->signal(command->exec, number);
	return 0;
}

int command_forget(struct guest *guest, const json_t *fields, json_t *reply, struct pb_error *err)
{
	struct command *command = find(guest, fields, err);

	if (!command)
		return -err->code;
	link_attach(guest->link, command->terminal, -1, 0);
	exec_free(command->exec);
	strings_free(command->argv);
	LIST_REMOVE(command, entry);
	free(command);
	return 0;
}

void command_started(struct exec *exec)
{
	struct command *command = exec->request.arg;

	if (exec->feed)
		feed_start(exec->feed);
	link_send(command->guest->link, "started", json_pack("{sI}", "id", command->id));
}

void command_ended(struct exec *exec, const struct exec_end *end)
{
	struct command *command = exec->request.arg;
	struct guest *guest = command->guest;
	int not_run = end->not_run ?: exec->aborted.code ? EXIT_SUPERVISOR : 0;
	json_t *fields = must(json_pack("{sI,si,si,sI,sb}", "id", command->id, "status", end->status,
					"not_run", not_run, "oom_kills", (json_int_t)end->oom_kills,
					"disk_full", end->disk_full));

	if (not_run)
		json_object_update_new(fields,
				       protocol_error(end->not_run ? &end->error : &exec->aborted));
	exec->ended = true;
	drop_feed(exec);
	close_fd(&exec->slave);
	for (int i = STDOUT_FILENO; i < STREAM_COUNT; i++)
		link_flush_source(guest->link, command->streams[i]);
	guest_tell_end(guest);
	link_send(guest->link, "ended", fields);
}
