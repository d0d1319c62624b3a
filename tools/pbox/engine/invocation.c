// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "engine/invocation.h"
#include "session/alloc.h"
#include "session/config.h"
#include "session/exit.h"
#include "session/loop.h"
#include "text.h"
#include "units.h"

#define ID_CHARACTERS	"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_+.-"
#define GLOBALS		"host-file= root= log= log-format= log-level= debug systemd-cgroup " \
			"cgroup-manager= rootless= criu= v,version"
#define HELP		" h,help"

/* Words are paths and arguments, which need not be UTF-8. */
static json_t *word(const char *text)
{
	return text ? must(json_string_nocheck(text)) : json_null();
}

static const char *part(const json_t *options, size_t index, size_t which)
{
	return json_string_value(json_array_get(json_array_get(options, index), which));
}

const char *option_get(const json_t *options, const char *name)
{
	for (size_t i = json_array_size(options); i--;) {
		if (!strcmp(part(options, i, 0), name))
			return part(options, i, 1) ?: "";
	}
	return NULL;
}

void option_drop(json_t *options, const char *name)
{
	for (size_t i = json_array_size(options); i--;) {
		if (!strcmp(part(options, i, 0), name))
			json_array_remove(options, i);
	}
}

static void option_add(json_t *options, const char *name, const char *value)
{
	xjson_append(options, json_pack("[so]", name, word(value)));
}

void option_set(json_t *options, const char *name, const char *value)
{
	option_drop(options, name);
	option_add(options, name, value);
}

/* Returns the name, to be freed, of the one of @known that is @given; or NULL. */
static char *find_option(const char *known, const char *given, bool *has_value)
{
	__autofree char *list = xasprintf("%s" HELP, known);
	char *rest = list;

	for (char *row; (row = strsep(&rest, " "));) {
		char *name = *row && row[1] == ',' ? row + 2 : row, *sign = strchrnul(name, '=');

		*has_value = *sign;
		*sign = '\0';
		if (*name && (!strcmp(name, given) || (name != row && *given == *row && !given[1])))
			return xstrdup(name);
	}
	return NULL;
}

/* As Go reads them: with one dash or two, and a switch may be given as true or false. */
static int read_option(json_t *options, const char *known, char *const **argv, struct pb_error *err)
{
	const char *text = *(*argv)++;
	__autofree char *given = xstrdup(text + 1 + (text[1] == '-')), *name = NULL;
	char *value = strchr(given, '=');
	bool has_value;

	if (value)
		*value++ = '\0';
	name = find_option(known, given, &has_value);
	if (!name)
		return pb_fail_usage(err, "the option --%s is not supported; see %s", given,
				     "'pbox-runtime --help'");
	if (has_value && !value && !**argv)
		return pb_fail_usage(err, "--%s needs a value", name);
	if (has_value)
		option_add(options, name, value ?: *(*argv)++);
	else if (!value || !strcmp(value, "true"))
		option_set(options, name, NULL);
	else if (!strcmp(value, "false"))
		option_drop(options, name);
	else
		return pb_fail_usage(err, "--%s is true or false, not '%s'", name, value);
	return 0;
}

static bool is_option(const char *text)
{
	return text && *text == '-' && text[1];
}

static const struct verb *find_verb(const char *name)
{
	for (const struct verb *verb = verbs; verb->name; verb++) {
		if (!strcmp(verb->name, name))
			return verb;
	}
	return NULL;
}

static int check_operands(struct invocation *call, struct pb_error *err)
{
	const struct verb *verb = call->verb;
	int count = (int)json_array_size(call->operands);
	const char *id = json_string_value(json_array_get(call->operands, 0));

	if (count < verb->min_operands || (verb->max_operands >= 0 && count > verb->max_operands))
		return pb_fail_usage(err, "usage: pbox-runtime %s %s", verb->name, verb->synopsis);
	if (!verb->min_operands)
		return 0;
	if (!*id || strchr(".-", *id) || id[strspn(id, ID_CHARACTERS)] ||
	    strlen(id) > CONTAINER_ID_MAX)
		return pb_fail_usage(err, "'%.64s' is not a container's id; give up to %d of %s", id,
				     CONTAINER_ID_MAX, "letters, digits and _+.-");
	call->id = id;
	return 0;
}

static int read_verb(struct invocation *call, char *const *argv, struct pb_error *err)
{
	bool ended = false;
	int ret = 0;

	call->verb = find_verb(*argv);
	if (!call->verb && (!strcmp(*argv, "checkpoint") || !strcmp(*argv, "restore")))
		return pb_fail(err, EOPNOTSUPP, "a session has no '%s': %s", *argv,
			       "its record is of one unbroken run; start the container afresh");
	if (!call->verb)
		return pb_fail_usage(err, "unknown command '%s'; see 'pbox-runtime --help'", *argv);
	for (argv++; !ret && *argv;) {
		if (!ended && !strcmp(*argv, "--")) {
			ended = true;
			argv++;
		} else if (!ended && is_option(*argv)) {
			ret = read_option(call->options, call->verb->options, &argv, err);
		} else {
			xjson_append(call->operands, word(*argv++));
			ended |= call->verb->max_operands < 0;
		}
	}
	return ret || option_get(call->options, "help") ? ret : check_operands(call, err);
}

int invocation_parse(struct invocation *call, char *const *argv, struct pb_error *err)
{
	int ret = 0;

	*call = (struct invocation) {
		.globals = must(json_array()),
		.options = must(json_array()),
		.operands = must(json_array()),
	};
	while (!ret && is_option(*argv))
		ret = read_option(call->globals, GLOBALS, &argv, err);
	if (ret || option_get(call->globals, "help") || option_get(call->globals, "version"))
		return ret;
	if (!*argv)
		return pb_fail_usage(err, "no command given; see 'pbox-runtime --help'");
	return read_verb(call, argv, err);
}

void invocation_free(struct invocation *call)
{
	json_decref(call->globals);
	json_decref(call->options);
	json_decref(call->operands);
}

bool invocation_uses_systemd(const struct invocation *call)
{
	return option_get(call->globals, "systemd-cgroup") ||
	       !strcmp(option_get(call->globals, "cgroup-manager") ?: "", "systemd");
}

void invocation_turn(struct invocation *call, const char *verb)
{
	call->verb = find_verb(verb);
	json_array_clear(call->options);
	while (json_array_size(call->operands) > 1)
		json_array_remove(call->operands, 1);
}

static char **put_options(char **end, const json_t *options)
{
	for (size_t i = 0; i < json_array_size(options); i++) {
		const char *name = part(options, i, 0), *value = part(options, i, 1);

		if (strcmp(name, "host-file") != 0)
			*end++ = xasprintf("--%s%s%s", name, value ? "=" : "", value ?: "");
	}
	return end;
}

char **invocation_words(const struct invocation *call, const char *program)
{
	size_t count = json_array_size(call->globals) + json_array_size(call->options) +
		       json_array_size(call->operands);
	char **words = must(calloc(count + 3, sizeof(*words))), **end = words;

	*end++ = xstrdup(program);
	end = put_options(end, call->globals);
	*end++ = xstrdup(call->verb->name);
	end = put_options(end, call->options);
	for (size_t i = 0; i < json_array_size(call->operands); i++)
		*end++ = xstrdup(json_string_value(json_array_get(call->operands, i)));
	return words;
}

static pid_t spawn(const struct invocation *call, const char *program, const int stdio[3],
		   struct pb_error *err)
{
	char **words = invocation_words(call, program);
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;
	pid_t pid = 0;
	int code = 0;

	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	for (int fd = 0; stdio && !code && fd < 3; fd++)
		code = posix_spawn_file_actions_adddup2(&actions, stdio[fd], fd);
	code = code ?: posix_spawn(&pid, program, &actions, &attributes, words, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	strings_free(words);
	return code ? pb_fail(err, code, "cannot run %s: %s", program, strerror(code)) : pid;
}

int invocation_run(const struct invocation *call, const char *program, const int stdio[3],
		   struct pb_error *err)
{
	pid_t pid = spawn(call, program, stdio, err);
	int status;

	if (pid < 0)
		return pid;
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return pb_fail_errno(err, "cannot wait for %s", program);
	return WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

int invocation_become(const struct invocation *call, const char *program, struct pb_error *err)
{
	char **words = invocation_words(call, program);
	int ret;

	execv(program, words);
	ret = pb_fail_errno(err, "cannot run %s", program);
	strings_free(words);
	return ret;
}

/* containerd shows its user the last error in the log, and nothing of stderr. */
void invocation_complain(const struct invocation *call, const struct pb_error *err)
{
	const char *path = option_get(call->globals, "log");
	bool json = !strcmp(option_get(call->globals, "log-format") ?: "", "json");
	char text[PB_ERROR_SHOWN_SIZE], time[PB_UNIT_SIZE];
	__autofclose FILE *log = NULL;
	int fd;

	pb_error_print("pbox-runtime", err, false);
	fd = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644) : -1;
	if (fd < 0)
		return;
	log = must(fdopen(fd, "a"));
	pb_error_shown(err, text);
	pb_format_time(now_real(), time);
	if (json)
		fprintf(log, "{\"level\":\"error\",\"time\":\"%s\",\"msg\":\"", time);
	else
		fprintf(log, "time=\"%s\" level=error msg=\"", time);
	fputs("pbox-runtime: ", log);
	pb_put_json_text(log, text, strlen(text));
	fputs(json ? "\"}\n" : "\"\n", log);
}
