// SPDX-License-Identifier: GPL-2.0
/* "exec". */
#include <string.h>
#include <sys/prctl.h>

#include "engine/foster.h"
#include "engine/verbs.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/runc.h"

static int set_user(json_t *process, const char *text, struct pb_error *err)
{
	char *end;
	unsigned long uid = strtoul(text, &end, 10), gid = 0;

	if (end > text && *end == ':' && end[1])
		gid = strtoul(end + 1, &end, 10);
	if (end == text || *end || uid > UINT32_MAX || gid > UINT32_MAX)
		return pb_fail_usage(err, "--user: '%s' is not UID[:GID]", text);
	xjson_set(process, "user",
		  json_pack("{sI,sI}", "uid", (json_int_t)uid, "gid", (json_int_t)gid));
	return 0;
}

static int add_text(json_t *list, const char *text, struct pb_error *err)
{
	if (json_array_append_new(list, json_string(text)))
		return pb_fail_usage(err, "the command, --env and --cwd must be UTF-8");
	return 0;
}

static int take_option(json_t *process, const json_t *option, struct pb_error *err)
{
	const char *name = json_string_value(json_array_get(option, 0));
	const char *value = json_string_value(json_array_get(option, 1));

	if (!strcmp(name, "env"))
		return add_text(json_object_get(process, "env"), value, err);
	if (!strcmp(name, "cwd") && json_object_set_new(process, "cwd", json_string(value)))
		return pb_fail_usage(err, "--cwd must be UTF-8");
	return strcmp(name, "user") ? 0 : set_user(process, value, err);
}

/* The container's own process, with the words and options of the command line. */
static int compose(struct foster *foster, struct pb_error *err)
{
	__autofree char *path = path_join(foster->ticket.bundle, SPEC_FILE);
	const struct invocation *call = foster->call;
	__autojson json_t *spec = NULL;
	json_t *process;
	int ret = spec_read(path, &spec, NULL, err);

	if (ret)
		return ret;
	process = json_object_get(spec, "process");
	if (!json_is_object(process))
		return pb_fail(err, EBADMSG, "%s has no process; give --process", path);
	foster->process = json_incref(process);
	xjson_set(process, "terminal", json_boolean(option_get(call->options, "tty")));
	xjson_set(process, "args", json_array());
	if (!json_is_array(json_object_get(process, "env")))
		xjson_set(process, "env", json_array());
	for (size_t i = 1; !ret && i < json_array_size(call->operands); i++)
		ret = add_text(json_object_get(process, "args"),
			       json_string_value(json_array_get(call->operands, i)), err);
	for (size_t i = 0; !ret && i < json_array_size(call->options); i++)
		ret = take_option(process, json_array_get(call->options, i), err);
	return ret;
}

static int find_process(struct foster *foster, struct pb_error *err)
{
	const json_t *options = foster->call->options;
	const char *path = option_get(options, "process");
	bool has_words = json_array_size(foster->call->operands) > 1;

	if (!path == !has_words)
		return pb_fail_usage(err, "give either --process FILE or a command");
	if (!path)
		return compose(foster, err);
	if (option_get(options, "cwd") || option_get(options, "env") || option_get(options, "user"))
		return pb_fail_usage(err, "with --process, put --cwd, --env and --user in its file");
	return spec_read(path, &foster->process, NULL, err);
}

static int bring_up(struct foster *foster, struct pb_error *err)
{
	static const char *const passed[] = { "pid-file", "pidfd-socket" };
	struct invocation *call = foster->call;
	__autojson json_t *given = must(json_copy(call->options));
	__autofree char *path = NULL;
	__autoclose int file = spec_offer(foster->process, &path, err);

	if (file < 0)
		return file;
	if (!foster->ticket.is_crun && runc_refuse_clone3())
		return pb_fail_errno(err, "cannot give runc its seccomp filter");
	invocation_turn(call, "exec");
	option_set(call->options, "detach", NULL);
	option_set(call->options, "process", path);
	for (size_t i = 0; i < ARRAY_SIZE(passed); i++) {
		if (option_get(given, passed[i]))
			option_set(call->options, passed[i], option_get(given, passed[i]));
	}
	return foster_announce(foster, err) ?: foster_spawn(foster, err) ?:
	       foster_connect(foster, err);
}

int verb_exec(struct invocation *call, struct pb_error *err)
{
	struct foster foster = { .call = call, .bring_up = bring_up };
	bool detach = option_get(call->options, "detach");
	int ret = verb_check_descriptors(call, err) ?: ticket_load(&foster.ticket, call, err) ?:
		  find_process(&foster, err) ?: spec_harden_process(foster.process, err);

	if (!ret)
		spec_put_env(foster.process, foster.ticket.env);
	if (!ret && !detach && prctl(PR_SET_CHILD_SUBREAPER, 1))
		ret = pb_fail_errno(err, "cannot wait for the process");
	ret = ret ?: foster_start(&foster, err);
	ticket_free(&foster.ticket);
	json_decref(foster.process);
	return ret || detach ? ret : foster_await(foster.pid);
}
