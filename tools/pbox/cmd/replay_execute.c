// SPDX-License-Identifier: GPL-2.0
/* "pbox replay --execute": its options, and its report. */
#include <inttypes.h>
#include <string.h>

#include "cmd/replay.h"
#include "replay/compare.h"
#include "replay/execute.h"
#include "replay/field.h"
#include "replay/restore.h"
#include "replay/setup.h"
#include "session/alloc.h"
#include "session/state.h"
#include "text.h"
#include "units.h"

static int read_duration(const struct cmd_args *args, const char *name, uint64_t *ns,
			 struct pb_error *err)
{
	const char *text = cmd_value(args, name);

	return text && pb_parse_duration(text, ns, err) ? pb_context(err, "--%s", name) : 0;
}

/* Here --key is the record's signer, as it is for "pbox verify". */
static int take_flags(const struct cmd_args *args, struct config *config, json_t *given,
		      struct pb_error *err)
{
	for (unsigned int i = 0; i < args->nr_given; i++) {
		const char *name = args->given[i].name;
		const struct setting *setting = setting_find(strcmp(name, "signing-key") ? name :
											   "key");

		if (!setting || !strcmp(name, "key"))
			continue;
		if (config_set(config, setting, args->given[i].value, err))
			return pb_context(err, "--%s", name);
		xjson_set(given, name, json_true());
	}
	return 0;
}

static int configure(const struct cmd_args *args, const struct index *index, struct config *config,
		     struct pb_error *err)
{
	__autojson json_t *recorded = NULL, *given = must(json_object());

	return transcript_settings(index->transcript, &recorded, err) ?:
	       setup_take(config, index, recorded, err) ?: take_flags(args, config, given, err) ?:
	       setup_check(config, recorded, given, err) ?: setup_finish(config, now_real(), err);
}

/* Each text of a difference is escaped already. */
static void put_difference(const char *label, const json_t *difference)
{
	static const char *const sides[] = { "recorded", "replayed" };

	printf("%s%s", label, field_text(difference, "where"));
	if (json_object_get(difference, "offset"))
		printf(", at offset %" PRIu64 " (line %" PRIu64 ")",
		       field_count(difference, "offset"), field_count(difference, "line"));
	putchar('\n');
	for (size_t i = 0; i < ARRAY_SIZE(sides); i++) {
		const char *text = json_string_value(json_object_get(difference, sides[i]));

		printf(text ? "  %s | %s\n" : "  %s has nothing there%s\n", sides[i], text ?: "");
	}
}

static void put_line(const char *label, const char *text)
{
	fputs(label, stdout);
	pb_put_escaped(stdout, text, strlen(text));
	putchar('\n');
}

static void put_text(const struct comparison *comparison, const struct execution *execution)
{
	const struct index *index = comparison->of[RECORDED];
	size_t kept = json_array_size(comparison->first);

	if (comparison->count)
		put_difference("different: ", json_array_get(comparison->first, 0));
	for (size_t i = 1; i < kept; i++)
		printf("also: %s\n", field_text(json_array_get(comparison->first, i), "where"));
	if (comparison->count > kept)
		printf("also: %" PRIu64 " more\n", comparison->count - kept);
	if (!comparison->count)
		printf("same: commands %zu, copies %zu, requests %zu, changes %zu\n",
		       index->commands.count, index->copies.count, index->exchanges.count,
		       index->changes.count);
	if (execution->stuck.code)
		put_line("stopped early: ", execution->stuck.text);
	if (!comparison->changes_compared)
		puts("not compared: changes to files that the record does not have");
	if (comparison->unchecked)
		printf("not compared: the contents of %" PRIu64 " files\n", comparison->unchecked);
	printf("session %s: ", execution->name);
	put_line("signed evidence in ", execution->evidence);
}

static json_t *to_json(const struct comparison *comparison, const struct execution *execution,
		       json_t *reasons)
{
	const struct index *index = comparison->of[RECORDED];
	json_t *result = json_pack("{ss,sI,sO,sI,sI,sI,sI,sb,sI,sO,ss}",
				   "status", comparison->count ? "different" : "same",
				   "differences", (json_int_t)comparison->count,
				   "first", comparison->first,
				   "commands", (json_int_t)index->commands.count,
				   "copies", (json_int_t)index->copies.count,
				   "requests", (json_int_t)index->exchanges.count,
				   "changes", (json_int_t)index->changes.count,
				   "all_changes", comparison->changes_compared,
				   "unchecked_files", (json_int_t)comparison->unchecked,
				   "unreplayable", reasons, "name", execution->name);

	if (execution->stuck.code)
		result = evidence_with_string(result, "stopped_early", execution->stuck.text);
	return evidence_with_string(result, "evidence", execution->evidence);
}

static int report(const struct cmd_args *args, const struct index *recorded,
		  const struct execution *execution, json_t *reasons, struct pb_error *err)
{
	__cleanup(transcript_close) struct transcript transcript = TRANSCRIPT_INIT;
	__cleanup(index_free) struct index replayed = {};
	__cleanup(comparison_free) struct comparison comparison = { .of = { recorded, &replayed } };
	const struct signers own = { execution->signer, 1 };

	if (transcript_open(&transcript, execution->evidence, &own, err) ||
	    (!transcript.sealed && pb_fail(err, EBADMSG, "it is unsealed")) ||
	    index_build(&replayed, &transcript, err))
		return pb_context(err, "the new evidence %s", execution->evidence);
	if (compare(&comparison, err))
		return -err->code;
	if (!args->json)
		put_text(&comparison, execution);
	else if (cmd_put_json(to_json(&comparison, execution, reasons), err))
		return -err->code;
	return comparison.count ? REPLAY_DIFFERS : 0;
}

int replay_execute(const struct cmd_args *args, struct transcript *transcript, struct pb_error *err)
{
	struct pace pace = { DRIVE_MAX_PAUSE_DEFAULT, DRIVE_PATIENCE_DEFAULT };
	__cleanup(execution_free) struct execution execution = {};
	__autojson json_t *stop = NULL, *reasons = NULL;
	__cleanup(index_free) struct index index = {};
	__cleanup(config_free) struct config config;
	__cleanup(restored_remove) struct restored restored = RESTORED_INIT;
	__autofree char *state = NULL;
	int ret;

	config_init(&config);
	ret = read_duration(args, "max-pause", &pace.max_pause, err) ?:
	      read_duration(args, "patience", &pace.patience, err) ?:
	      index_build(&index, transcript, err) ?: configure(args, &index, &config, err) ?:
	      state_make(NULL, &state, err) ?: transcript_pin(transcript, state, err) ?:
	      restore_harness(transcript, state, &config, &restored, err) ?:
	      transcript_load(transcript, &index.stop, &stop, err);
	if (ret)
		return ret;
	replay_warn_of_signer(args);
	reasons = replay_reasons(transcript, stop);
	if (!args->json)
		replay_put_reasons(stderr, "pbox: warning: not replayable: ", reasons);
	ret = execute(&config, &index, &pace, isatty(STDERR_FILENO) && !args->json, &execution, err);
	if (ret && execution.name)
		return pb_context(err, "session '%s'", execution.name);
	return ret ?: report(args, &index, &execution, reasons, err);
}
