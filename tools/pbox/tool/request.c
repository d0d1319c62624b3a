// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "evidence/jcs.h"
#include "session/alloc.h"
#include "tool/request.h"

/* Beyond any setting, and exact as a double. */
#define NUMBER_MAX	1e15

static int malformed(struct pb_error *err, const char *wanted)
{
	return pb_fail(err, EINVAL, "give %s", wanted);
}

static int read_version(struct tool_request *request, const char *name, json_t *value,
			struct pb_error *err)
{
	if (json_integer_value(value) == TOOL_PROTOCOL)
		return 0;
	return pb_fail(err, EPROTO, "only %d is known", TOOL_PROTOCOL);
}

static int read_argv(struct tool_request *request, const char *name, json_t *value,
		     struct pb_error *err)
{
	size_t count = json_array_size(value);

	if (count > TOOL_WORDS_MAX)
		return pb_fail(err, E2BIG, "more than %d words", TOOL_WORDS_MAX);
	if (!count || !json_string_length(json_array_get(value, 0)))
		return malformed(err, "a list of strings, with the program first");
	request->argv = must(calloc(count + 1, sizeof(*request->argv)));
	for (size_t i = 0; i < count; i++) {
		const char *word = jcs_string(json_array_get(value, i));

		if (!word)
			return malformed(err, "a list of strings");
		request->argv[i] = xstrdup(word);
	}
	return 0;
}

static int read_input_length(struct tool_request *request, const char *name, json_t *value,
			     struct pb_error *err)
{
	if (!json_is_integer(value) || json_integer_value(value) < 0)
		return malformed(err, "a count of bytes");
	if (json_integer_value(value) > TOOL_STREAM_MAX)
		return pb_fail(err, E2BIG, "more than %d bytes; put them in a shared folder",
			       TOOL_STREAM_MAX);
	request->input_len = json_integer_value(value);
	return 0;
}

static int set(struct tool_request *request, const char *name, const char *text,
	       struct pb_error *err)
{
	return config_set(&request->config, setting_find(name), text, err);
}

static int read_text(struct tool_request *request, const char *name, json_t *value,
		     struct pb_error *err)
{
	const char *text = jcs_string(value);

	return text ? set(request, name, text, err) : malformed(err, "a string");
}

/* As the flag takes it, or as a number. */
static int read_amount(struct tool_request *request, const char *name, json_t *value,
		       struct pb_error *err)
{
	double number = json_number_value(value);
	__autofree char *text = NULL;

	if (json_is_string(value))
		return read_text(request, name, value, err);
	if (!json_is_number(value) || number < 0 || number > NUMBER_MAX)
		return malformed(err, "a number that is not negative, or a string with a unit");
	text = xasprintf("%.*f", json_is_integer(value) ? 0 : 6, number);
	return set(request, name, text, err);
}

static int read_switch(struct tool_request *request, const char *name, json_t *value,
		       struct pb_error *err)
{
	if (!json_is_boolean(value))
		return malformed(err, "true or false");
	return set(request, name, json_is_true(value) ? "true" : "false", err);
}

/* An empty list would be taken for none, and so grant all of the session's. */
static int read_list(struct tool_request *request, const char *name, json_t *value,
		     struct pb_error *err)
{
	int ret = json_array_size(value) ? 0 : malformed(err, "a list of one string or more");

	for (size_t i = 0; !ret && i < json_array_size(value); i++)
		ret = read_text(request, name, json_array_get(value, i), err);
	return ret;
}

static int read_pairs(struct tool_request *request, const char *name, json_t *value,
		      struct pb_error *err)
{
	const char *key;
	json_t *text;

	if (!json_is_object(value))
		return malformed(err, "an object of strings");
	json_object_foreach(value, key, text) {
		__autofree char *pair = NULL;

		if (!jcs_string(text) || strchr(key, '='))
			return malformed(err, "an object of strings, with no '=' in a name");
		pair = xasprintf("%s=%s", key, jcs_string(text));
		if (set(request, name, pair, err))
			return -err->code;
	}
	return 0;
}

static const struct field {
	const char *name, *setting;
	int (*read)(struct tool_request *request, const char *setting, json_t *value,
		    struct pb_error *err);
} fields[] = {
	{ "version", NULL, read_version },
	{ "argv", NULL, read_argv },
	{ "stdin_length", NULL, read_input_length },
	{ "cwd", "cwd", read_text },
	{ "env", "env", read_pairs },
	{ "timeout", "timeout", read_amount },
	{ "memory", "tool-memory", read_amount },
	{ "pids", "tool-pids", read_amount },
	{ "cpus", "tool-cpus", read_amount },
	{ "net", "tool-net", read_switch },
	{ "dirs", "tool-dir", read_list },
};

static int read_field(struct tool_request *request, const char *name, json_t *value,
		      struct pb_error *err)
{
	for (const struct field *field = fields; field < fields + ARRAY_SIZE(fields); field++) {
		if (strcmp(field->name, name) != 0)
			continue;
		if (json_is_null(value) || !field->read(request, field->setting, value, err))
			return 0;
		return pb_context(err, "%s", name);
	}
	return pb_fail(err, EINVAL, "a request has no field '%.64s'", name);
}

int tool_request_parse(struct tool_request *request, const char *line, size_t len,
		       struct pb_error *err)
{
	__autojson json_t *object = NULL;
	json_error_t why;
	const char *name;
	json_t *value;

	if (len > TOOL_LINE_MAX)
		return pb_fail(err, E2BIG, "the request's line is longer than %d bytes; %s",
			       TOOL_LINE_MAX, "pass its data on standard input");
	object = json_loadb(line, len, JSON_REJECT_DUPLICATES, &why);
	if (!json_is_object(object))
		return pb_fail(err, EBADMSG, "the request is not a JSON object on one line%s%s",
			       object ? "" : ": ", object ? "" : why.text);
	json_object_foreach(object, name, value) {
		if (read_field(request, name, value, err))
			return -err->code;
	}
	return request->argv ? 0 : pb_fail(err, EINVAL, "the request has no argv");
}

static bool has_dir(const struct tool_config *tool, const char *path)
{
	for (unsigned int i = 0; i < tool->nr_dirs; i++) {
		if (!strcmp(tool->dirs[i], path))
			return true;
	}
	return false;
}

static bool is_over(uint64_t asked, uint64_t limit)
{
	return limit && asked > limit;
}

/* The setting that it goes beyond, or NULL. */
static const char *find_excess(const struct exec_config *asked, const struct exec_config *most,
			       const struct config *session)
{
	struct tool_config tool = most->tool;

	tool_config_fill(&tool, session);
	if (asked->has_timeout && is_over(asked->timeout ?: UINT64_MAX, most->timeout))
		return "timeout";
	if (is_over(asked->tool.memory, tool.memory))
		return "tool-memory";
	if (is_over(asked->tool.pids, tool.pids))
		return "tool-pids";
	if (is_over(asked->tool.cpu_quota, tool.cpu_quota))
		return "tool-cpus";
	if (asked->tool.net && !tool.net)
		return "tool-net";
	/* Not a folder below one, which could be a symlink to anywhere. */
	for (unsigned int i = 0; i < asked->tool.nr_dirs; i++) {
		if (!has_dir(&tool, asked->tool.dirs[i]))
			return "tool-dir";
	}
	return NULL;
}

int tool_request_check(const struct tool_request *request, const struct exec_config *granted,
		       const struct config *session, struct pb_error *err)
{
	const char *excess = find_excess(&request->config.exec, granted, session);

	if (excess)
		return pb_fail(err, EPERM, "the request asks for more than the session's --%s",
			       excess);
	return 0;
}

void tool_request_free(struct tool_request *request)
{
	strings_free(request->argv);
	config_free(&request->config);
}
