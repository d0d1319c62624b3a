// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "cmd/replay.h"
#include "evidence/signers.h"
#include "replay/field.h"
#include "replay/show.h"
#include "session/alloc.h"
#include "text.h"
#include "units.h"

#define UNSEALED	"the evidence is unsealed: it may lack its end, and anyone may have written it"
#define UNCHECKED	"the signer was not checked: anyone can sign evidence, so give --key"
#define TAMPERING	"the session is disqualified: tampering was detected"

/* Those from "execute" on are for it alone. */
static const struct cmd_option options[] = {
	{ "key", "HEX|FILE", "the signer you trust, or a list, as for 'pbox verify'" },
	{ "max-bytes", "SIZE", "show so much of each stream, body and file (16K)" },
	{ "raw", "WHAT", "write the exact bytes of one of them alone" },
	{ "execute", NULL, "run it again in a new session, and compare" },
	{ "max-pause", "T", "the longest pause while no command runs (10s)" },
	{ "patience", "T", "how long to wait for a command that is late (60s)" },
	{ "name", "NAME", "the new session's name" },
	{ "label", "KEY=VALUE", "a note on it" },
	{ "evidence", "DIR", "the folder for its evidence" },
	{ "signing-key", "FILE", "the key that signs that" },
	{ "tier", "0|1|2|3", "grant a tier below 2, or try another" },
	{ "vmm", "NAME|PATH", "Tier 3's VMM (default: qemu)" },
	{ "kernel", "RELEASE", "its guest's kernel (default: the one that runs)" },
	{ "emulate", NULL, "run that without KVM" },
	{ "device", "ADDRESS", "grant it a PCI device" },
	{ "share", "HOST:PATH[:rw]", "grant a folder, for the record's share at PATH" },
	{ "cap-add", "CAP", "grant a capability" },
	{ "gpu", "UUID|INDEX", "grant a card" },
	{ "runtime", "PATH", "grant an OCI runtime" },
	{ "memory", "SIZE", "grant more memory than the default" },
	{ "pids", "N", "grant more processes than the default" },
	{ "image", "NAME|DIGEST", "try another image" },
	{ "seed", "HEX", "try another seed" },
	{ "clock-start", "TIME|host", "try another time" },
	{}
};

struct viewer {
	struct show show;
	bool json;
	json_t *stop;
};

json_t *replay_reasons(const struct transcript *transcript, const json_t *stop)
{
	const json_t *given = json_object_get(stop, "unreplayable");
	json_t *reasons = must(json_array());

	if (!transcript->sealed)
		xjson_append(reasons, json_string("it is unsealed"));
	for (size_t i = 0; i < json_array_size(given); i++) {
		if (json_is_string(json_array_get(given, i)))
			xjson_append(reasons, json_incref(json_array_get(given, i)));
	}
	if (!json_array_size(reasons) && !transcript->verified.attested.session.replayable)
		xjson_append(reasons, json_string("its signer says so, and gives no reason"));
	return reasons;
}

void replay_put_reasons(FILE *out, const char *label, const json_t *reasons)
{
	for (size_t i = 0; i < json_array_size(reasons); i++) {
		const json_t *reason = json_array_get(reasons, i);

		fputs(label, out);
		pb_put_escaped(out, json_string_value(reason), json_string_length(reason));
		fputc('\n', out);
	}
}

static void warn(const struct cmd_args *args, const char *text)
{
	if (args->json)
		fprintf(stderr, "{\"warning\":\"%s\"}\n", text);
	else
		fprintf(stderr, "pbox: warning: %s\n", text);
}

void replay_warn_of_signer(const struct cmd_args *args)
{
	if (!cmd_value(args, "key"))
		warn(args, UNCHECKED);
}

static int view_event(json_t *event, const struct mark *mark, void *arg, struct pb_error *err)
{
	struct viewer *viewer = arg;
	int ret;

	/* It would pass for the last line. */
	if (field_is(event, "type", "summary"))
		return field_malformed(event, "type", err);
	if (field_is(event, "type", "stop")) {
		json_decref(viewer->stop);
		viewer->stop = json_incref(event);
	}
	if (viewer->json)
		return cmd_put_json(json_incref(event), err);
	ret = show_event(&viewer->show, event, err);
	return !ret && ferror(stdout) ? pb_fail_errno(err, "cannot write to standard output") : ret;
}

static int standing_of(const struct transcript *transcript)
{
	if (!transcript->sealed)
		return REPLAY_INVALID;
	return transcript->verified.attested.session.tampering_detected ? REPLAY_DISQUALIFIED : 0;
}

static int sum_up(const struct cmd_args *args, const struct transcript *transcript,
		  const json_t *stop, struct pb_error *err)
{
	__autojson json_t *reasons = replay_reasons(transcript, stop);
	const char *status = !transcript->sealed ? "unsealed" :
			     standing_of(transcript) ? "disqualified" : "valid";
	bool checked = transcript->sealed && cmd_value(args, "key");

	if (args->json)
		return cmd_put_json(json_pack("{ss,ss,sb,sb,sO}", "type", "summary",
					      "status", status, "signer_checked", checked,
					      "replayable", !json_array_size(reasons),
					      "unreplayable", reasons), err);
	printf("evidence: %s%s\n", status, checked ? ", by the key given with --key" :
	       transcript->sealed ? ", but " UNCHECKED : "");
	if (!json_array_size(reasons))
		puts("replayable: the record is complete");
	replay_put_reasons(stdout, "not replayable: ", reasons);
	return 0;
}

static int view(const struct cmd_args *args, const struct transcript *transcript,
		struct pb_error *err)
{
	__autofree struct viewer *viewer = xnew(struct viewer);
	const char *size = cmd_value(args, "max-bytes");
	int ret;

	viewer->json = args->json;
	viewer->show.transcript = transcript;
	viewer->show.max_bytes = SHOW_BYTES_DEFAULT;
	if (size && pb_parse_size(size, &viewer->show.max_bytes, err))
		return pb_context(err, "--max-bytes");
	ret = transcript_scan(transcript, view_event, viewer, err) ?:
	      sum_up(args, transcript, viewer->stop, err);
	json_decref(viewer->stop);
	return ret;
}

static int check_options(const struct cmd_args *args, struct pb_error *err)
{
	bool raw = cmd_value(args, "raw"), execute = cmd_value(args, "execute"), later = false;

	if (raw + execute + !!cmd_value(args, "max-bytes") > 1)
		return pb_fail_usage(err, "give one of --execute, --raw and --max-bytes");
	if (args->json && (raw || cmd_value(args, "max-bytes")))
		return pb_fail_usage(err, "--%s has no JSON form; drop --json",
				     raw ? "raw" : "max-bytes");
	for (const struct cmd_option *option = options; option->name; option++) {
		later |= !strcmp(option->name, "execute");
		if (later && !execute && cmd_value(args, option->name))
			return pb_fail_usage(err, "--%s needs --execute", option->name);
	}
	for (unsigned int i = 0; i < args->nr_given; i++) {
		if (!strcmp(args->given[i].name, "key") &&
		    args->given[i].value != cmd_value(args, "key"))
			return pb_fail_usage(err, "give --key only once");
	}
	return 0;
}

static int replay(const struct cmd_args *args, struct transcript *transcript, struct pb_error *err)
{
	const char *raw = cmd_value(args, "raw");
	int ret;

	if (transcript->verified.bundle)
		return pb_fail(err, EINVAL, "it is a bundle; name a folder in %s/sessions",
			       args->operands[0]);
	if (cmd_value(args, "execute") && !transcript->sealed)
		return pb_fail(err, EBADMSG, "the evidence is unsealed; drop --execute to read it");
	if (standing_of(transcript))
		warn(args, transcript->sealed ? TAMPERING : UNSEALED);
	if (cmd_value(args, "execute"))
		return replay_execute(args, transcript, err);
	ret = raw ? show_raw(transcript, raw, err) : view(args, transcript, err);
	if (!ret && raw && transcript->sealed)
		replay_warn_of_signer(args);
	return ret ?: standing_of(transcript);
}

static int replay_main(const struct cmd_args *args, struct pb_error *err)
{
	__cleanup(transcript_close) struct transcript transcript = TRANSCRIPT_INIT;
	const char *path = args->operands[0], *key = cmd_value(args, "key");
	__cleanup(signers_release) struct signers trusted = {};
	int ret = check_options(args, err);

	if (ret)
		return ret;
	if (key && signers_add(&trusted, key, err))
		return pb_context(err, "--key takes 64 hex digits or a file");
	ret = transcript_open(&transcript, path, &trusted, err) ?: replay(args, &transcript, err);
	if (ret >= 0)
		return ret;
	pb_context(err, "cannot replay %s", path);
	if (ret != -EBADMSG)
		return ret;
	fflush(stdout);
	pb_error_print("pbox", err, args->json);
	return REPLAY_INVALID;
}

const struct command cmd_replay = {
	.name = "replay",
	.synopsis = "DIR [--key HEX|FILE] [--raw WHAT | --execute [OPTION]...]",
	.summary = "Show a session from its evidence, or run it again and compare",
	.details = "It verifies the folder first, and exits as 'pbox verify' does.  WHAT is stdin:N,\n"
		   "stdout:N or stderr:N for a command; request:N, response:N, hold:N or copy:N; or\n"
		   "file:PATH.  --execute needs root and the image, serves the recorded answers and\n"
		   "connects to nothing.  It exits 0 if all is the same, and 1 if not.  The options\n"
		   "that follow it are for it alone.\n",
	.example = "pbox replay ./evidence --key signer.hex --execute",
	.options = options,
	.min_operands = 1,
	.max_operands = 1,
	.failure_status = REPLAY_UNABLE,
	.run = replay_main,
};
