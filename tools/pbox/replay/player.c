// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "replay/field.h"
#include "replay/player.h"
#include "session/alloc.h"
#include "session/fs.h"

/* The image's, the session's, the command's and pbox's own. */
#define VARIABLES_MAX	(4 * CONFIG_ENV_MAX)

static void shut(struct player *player)
{
	event_drop(&player->on_room);
	close_fd(&player->pipe);
}

static void on_room(evutil_socket_t fd, short what, void *arg)
{
	struct player *player = arg;
	struct pb_error err;
	ssize_t len;

	if (player->start == player->end) {
		len = body_read(&player->input, player->buffer, sizeof(player->buffer), &err);
		if (len < 0)
			session_fail(player->session, &err);
		if (!len && body_ended(&player->input) && !player->input_ends)
			shut(player);
		if (len <= 0)
			return;
		player->start = 0;
		player->end = len;
	}
	len = write(fd, player->buffer + player->start, player->end - player->start);
	if (len < 0 && errno != EAGAIN) {
		shut(player);
		return;
	}
	if (len > 0)
		player->start += len;
	event_add(player->on_room, NULL);
}

static void wake(struct player *player)
{
	if (player->on_room)
		event_add(player->on_room, NULL);
}

void player_feed(struct player *player, const struct mark *mark)
{
	player->input.until = mark->offset;
	wake(player);
}

void player_end_input(struct player *player)
{
	player->input_ends = 0;
	wake(player);
}

struct winsize player_window(const json_t *event)
{
	int rows = 24, columns = 80;

	json_unpack(json_object_get(event, "size"), "[ii]", &rows, &columns);
	return (struct winsize){ .ws_row = rows, .ws_col = columns };
}

static int read_env(const json_t *event, struct exec_config *config, struct pb_error *err)
{
	char **env = field_strings(event, "env"), **pair = env;
	bool whole;

	for (; pair && *pair && strchr(*pair, '=') && pair - env < VARIABLES_MAX; pair++)
		env_put(&config->env, &config->nr_env, *pair);
	whole = pair && !*pair;
	strings_free(env);
	return whole ? 0 : field_malformed(event, "env", err);
}

static int read_settings(const json_t *event, struct config *config, struct pb_error *err)
{
	const char *timeout = field_text(event, "timeout");
	struct exec_config *exec = &config->exec;

	exec->cwd = field_string(event, "cwd");
	if (!exec->cwd || *exec->cwd != '/')
		return field_malformed(event, "cwd", err);
	if (*timeout && config_set(config, setting_find("timeout"), timeout, err))
		return field_malformed(event, "timeout", err);
	if (tool_config_from_json(config, json_object_get(event, "tool"), err))
		return field_malformed(event, "tool", err);
	exec->user = field_user(event);
	return read_env(event, exec, err);
}

static int open_input(struct player *player, const struct index *index, int *theirs,
		      struct pb_error *err)
{
	const struct strand *command = &index->commands.all[player->number - 1];
	__autojson json_t *end = NULL;
	int ends[2];

	player->input = body_of(index->transcript, &command->parts[PART_STDIN]);
	player->input.pins = true;
	player->input.until = 0;
	if (transcript_load(index->transcript, &command->last, &end, err))
		return -err->code;
	player->input_ends = json_is_true(json_object_get(end, "input_open")) ? FOREVER :
			     field_time(end, "input_ended");
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK))
		return pb_fail_errno(err, "cannot make a pipe");
	*theirs = ends[0];
	player->pipe = ends[1];
	player->on_room = must(event_new(player->session->loop->base, player->pipe, EV_WRITE,
					 on_room, player));
	wake(player);
	return 0;
}

int player_start(struct session *session, const struct index *index, const json_t *event,
		 struct player **started, struct pb_error *err)
{
	__autoclose int null = open("/dev/null", O_WRONLY | O_CLOEXEC), input = -1;
	__cleanup(config_free) struct config config = {};
	struct player *player = xnew(struct player);
	struct exec_request request = {
		.config = &config.exec,
		.tty = json_is_true(json_object_get(event, "tty")),
		.size = player_window(event),
		.pid = getpid(),
	};
	int ret;

	*started = player;
	player->number = session->commands + 1;
	player->session = session;
	player->input = body_of(index->transcript, NULL);
	player->pipe = -1;
	player->argv = field_strings(event, "argv");
	if (field_count(event, "command") != player->number ||
	    player->number > index->commands.count)
		return pb_fail(err, EBUSY, "another command has taken its number");
	if (!player->argv || !*player->argv)
		return field_malformed(event, "argv", err);

	if (json_object_get(event, "role") &&
	    pb_parse_role(field_text(event, "role"), &request.role, err))
		return field_malformed(event, "role", err);

	ret = read_settings(event, &config, err) ?: open_input(player, index, &input, err) ?:
	      caller_open(&player->caller, session->loop, null, null, err);
	request.argv = player->argv;
	request.input = input;
	return ret ?: caller_start(&player->caller, session, &request, err);
}

void player_free(struct player *player)
{
	shut(player);
	body_close(&player->input);
	caller_close(&player->caller);
	strings_free(player->argv);
	free(player);
}
