// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "cmd/cmd.h"
#include "evidence/digest.h"
#include "evidence/gates.h"
#include "evidence/verify.h"
#include "text.h"
#include "units.h"

/* The exit status. */
enum outcome {
	VALID,
	INVALID,
	UNREADABLE,
	DISQUALIFIED,
};

static const char *const outcome_names[] = {
	[VALID]		= "valid",
	[INVALID]	= "invalid",
	[DISQUALIFIED]	= "disqualified",
};

struct request {
	const char *path;
	bool has_key;
	uint8_t key[KEY_PUBLIC_SIZE];
	unsigned int level;		/* 0 for none */
};

static int parse_request(const struct cmd_args *args, struct request *request,
			 struct pb_error *err)
{
	const char *key = cmd_value(args, "key"), *level = cmd_value(args, "level");
	uint64_t number = 0;

	/* Whoever gives two keys expects both to count. */
	for (unsigned int i = 0; i < args->nr_given; i++)
		if (args->given[i].value != cmd_value(args, args->given[i].name))
			return pb_fail_usage(err, "give --%s only once", args->given[i].name);
	if (level && (pb_parse_u64(level, &number, err) || number < 1 || number > ARL_MAX_LEVEL))
		return pb_fail_usage(err, "--level is from 1 to %d, not '%s'", ARL_MAX_LEVEL,
				     level);
	if (level && !key)
		return pb_fail_usage(err, "--level needs --key, since anyone can sign evidence");
	request->path = args->operands[0];
	request->level = number;
	request->has_key = key;
	if (key && key_read_public(key, request->key, err))
		return pb_context(err, "--key takes 64 hex digits or a file");
	return 0;
}

static void put_line(const char *label, const char *text)
{
	fputs(label, stdout);
	pb_put_escaped(stdout, text, strlen(text));
	putchar('\n');
}

static void put_time(const char *label, time_t seconds, const char *note)
{
	char text[PB_UNIT_SIZE];
	struct tm tm;

	strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&seconds, &tm));
	printf("%s%s%s\n", label, text, note);
}

static bool expired(const struct evidence_session *session)
{
	return time(NULL) > session->valid_through_unix;
}

static void put_guarantees(const char *label, const struct guarantees *all, bool held)
{
	int count = 0;

	fputs(label, stdout);
	for (int i = 0; i < GUARANTEE_COUNT; i++)
		if (all->of[i].held == held)
			printf("%s%s", count++ ? ", " : "", guarantee_name(i));
	puts(count ? "" : "none");
}

static void print_text(const struct request *request, const struct verified *result,
		       const struct failed_gates *failed)
{
	const struct evidence_session *session = &result->attested.session;
	char signer[2 * KEY_PUBLIC_SIZE + 1];

	put_line(failed->count ? "disqualified: " : "valid: ", request->path);
	put_line("  session     ", session->id);
	printf("  tier        %u\n", session->tier);
	put_time("  measured    ", session->measured_unix, "");
	put_time("  good until  ", session->valid_through_unix,
		 expired(session) ? " (past)" : "");
	printf("  contents    %zu files, %" PRId64 " events\n", result->files, result->events);
	put_guarantees("  held        ", &result->guarantees, true);
	put_guarantees("  not held    ", &result->guarantees, false);
	if (session->probing_detected)
		printf("  probing     detected, which does not disqualify\n");
	printf("  key         %s (kind %s, by the signer's own assertion)\n",
	       hex_encode(signer, result->signer, KEY_PUBLIC_SIZE),
	       key_kind_name(result->key_kind));
	printf("  signer      %s\n", request->has_key ? "the key given with --key" :
	       "not checked: anyone can sign evidence, so give --key");
	if (request->level)
		printf("  ARL %u       %s\n", request->level,
		       failed->count ? "not supported" : "supported");
	for (unsigned int i = 0; i < failed->count; i++) {
		printf("  failed      %s: ", failed->gate[i].name);
		put_line("", failed->gate[i].reason);
	}
}

static json_t *text_of(const char *text)
{
	return evidence_text(text, strlen(text));
}

static json_t *json_head(const struct request *request, enum outcome outcome)
{
	return evidence_with_string(json_pack("{s:s}", "status", outcome_names[outcome]), "path",
				    request->path);
}

/* Consumes @more, and on failure @object. */
static json_t *merge(json_t *object, json_t *more)
{
	if (!json_object_update_new(object, more))
		return object;
	json_decref(object);
	return NULL;
}

static json_t *gates_json(const struct failed_gates *failed)
{
	json_t *array __autojson = json_array();

	for (unsigned int i = 0; i < failed->count; i++) {
		json_t *gate = json_pack("{s:s, s:o}", "gate", failed->gate[i].name,
					 "reason", text_of(failed->gate[i].reason));

		if (json_array_append_new(array, gate))
			return NULL;
	}
	return json_incref(array);
}

static json_t *result_json(const struct request *request, const struct verified *result,
			   const struct failed_gates *failed)
{
	const struct evidence_session *session = &result->attested.session;
	char signer[2 * KEY_PUBLIC_SIZE + 1];
	json_t *object = json_head(request, failed->count ? DISQUALIFIED : VALID);

	hex_encode(signer, result->signer, KEY_PUBLIC_SIZE);
	object = merge(object, json_pack("{s:s, s:i, s:I, s:I, s:b, s:b, s:b}",
					 "session_id", session->id,
					 "tier", (int)session->tier,
					 "measured_unix", (json_int_t)session->measured_unix,
					 "valid_through_unix",
					 (json_int_t)session->valid_through_unix,
					 "expired", expired(session),
					 "probing_detected", session->probing_detected,
					 "tampering_detected", session->tampering_detected));
	object = merge(object, json_pack("{s:I, s:I, s:s, s:b, s:o?, s:o}",
					 "files", (json_int_t)result->files,
					 "events", (json_int_t)result->events,
					 "public_key_hex", signer,
					 "signer_checked", request->has_key,
					 "level",
					 request->level ? json_integer(request->level) : NULL,
					 "failed_gates", gates_json(failed)));
	return merge(object, guarantees_to_json(&result->guarantees, result->key_kind));
}

static int report_invalid(const struct request *request, bool json, struct pb_error *err)
{
	json_t *object;

	if (json) {
		object = evidence_with_string(json_head(request, INVALID), "reason", err->text);
		return cmd_put_json(object, err) ?: INVALID;
	}
	fputs("invalid: ", stdout);
	pb_put_escaped(stdout, request->path, strlen(request->path));
	put_line(": ", err->text);
	return INVALID;
}

static int run_verify(const struct cmd_args *args, struct pb_error *err)
{
	struct verified result __cleanup(verified_release) = {};
	struct request request = { .path = "" };
	struct failed_gates failed;
	int ret;

	ret = parse_request(args, &request, err);
	if (ret)
		return ret;
	ret = evidence_verify(request.path, request.has_key ? request.key : NULL, &result, err);
	if (ret == -EBADMSG)
		return report_invalid(&request, args->json, err);
	if (ret)
		return pb_context(err, "cannot verify %s", request.path);

	gates_check(&result.attested.session, result.key_kind, request.level, &failed);
	if (args->json)
		ret = cmd_put_json(result_json(&request, &result, &failed), err);
	else
		print_text(&request, &result, &failed);
	return ret ?: failed.count ? DISQUALIFIED : VALID;
}

static const struct cmd_option options[] = {
	{ "key", "HEX|FILE", "the signer you trust: a public key in hex, or a PEM or hex file" },
	{ "level", "N", "list each gate of ARL N (1 to 9) that fails; needs --key" },
	{}
};

const struct command cmd_verify = {
	.name = "verify",
	.synopsis = "DIR [--key HEX|FILE] [--level N]",
	.summary = "Check an evidence folder, offline and without root",
	.details = "Exits 0 if it is valid; 1 if it is forged, damaged, unsealed or by another\n"
		   "signer; 2 if it is unreadable; 3 if it is authentic but disqualified.\n",
	.example = "pbox verify ./evidence --key \"$(pbox key show)\"",
	.options = options,
	.min_operands = 1,
	.max_operands = 1,
	.failure_status = UNREADABLE,
	.run = run_verify,
};
