// SPDX-License-Identifier: GPL-2.0
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "cmd/cmd.h"
#include "cmd/output.h"
#include "evidence/io.h"
#include "report/report.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "units.h"

static bool has_file(const char *folder, const char *name)
{
	__autofree char *path = path_join(folder, name);

	return !faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW);
}

/* That of @subject, by whatever name; or other sealed evidence, such as a bundle around it. */
static bool is_evidence(const char *folder, const char *subject)
{
	struct stat here, there;

	if (!stat(folder, &here) && !stat(subject, &there) && S_ISDIR(here.st_mode) &&
	    here.st_dev == there.st_dev && here.st_ino == there.st_ino)
		return true;
	return has_file(folder, EVIDENCE_ATTESTATION) && has_file(folder, EVIDENCE_MANIFEST) &&
	       has_file(folder, EVIDENCE_SESSION);
}

static bool lies_in_evidence(const char *path, const char *subject)
{
	__autofree char *real = realpath(path, NULL);

	for (char *end = real ? strchr(real, '\0') : NULL; end; end = strrchr(real, '/')) {
		*end = '\0';
		if (*real && is_evidence(real, subject))
			return true;
	}
	return false;
}

/* A file that the manifest does not list would make the folder invalid. */
static int check_place(const char *file, const char *subject, struct pb_error *err)
{
	__autofree char *copy = xstrdup(file);
	char path[FD_PATH_SIZE];

	if (!strcmp(file, "-") && lies_in_evidence(fd_path(STDOUT_FILENO, path), subject))
		return pb_fail_usage(err, "standard output is a file in an evidence folder, which spoils it; remove that file, and write elsewhere");
	if (strcmp(file, "-") != 0 &&
	    (lies_in_evidence(dirname(copy), subject) || lies_in_evidence(file, subject)))
		return pb_fail_usage(err, "%s is in an evidence folder, and would spoil it; write elsewhere",
				     file);
	return 0;
}

static int write_page(struct output *output, const struct html *page, struct pb_error *err)
{
	if (io_write(output->fd, page->data, page->len))
		return pb_fail_errno(err, "cannot write %s", output->path);
	return output_finish(output, err);
}

static int parse_request(const struct cmd_args *args, struct report *report,
			 uint8_t trusted[KEY_PUBLIC_SIZE], struct pb_error *err)
{
	const char *key = cmd_value(args, "key"), *level = cmd_value(args, "level");
	uint64_t number = 0;

	for (unsigned int i = 0; i < args->nr_given; i++)
		if (args->given[i].value != cmd_value(args, args->given[i].name))
			return pb_fail_usage(err, "give --%s only once", args->given[i].name);
	if (level && (pb_parse_u64(level, &number, err) || number < 1 || number > ARL_MAX_LEVEL))
		return pb_fail_usage(err, "--level is from 1 to %d, not '%s'", ARL_MAX_LEVEL,
				     level);
	if (level && !key)
		return pb_fail_usage(err, "--level needs --key, since anyone can sign evidence");
	report->level = number;
	report->signer_checked = key;
	if (key && key_read_public(key, trusted, err))
		return pb_context(err, "--key takes 64 hex digits or a file");
	return 0;
}

enum outcome { VALID, INVALID, UNREADABLE, DISQUALIFIED };

static const char *const outcome_names[] = { "valid", "invalid", NULL, "disqualified" };

/* Returns the outcome.  If that is INVALID, @err says why. */
static int make_page(struct html *page, struct report report, const uint8_t *trusted,
		     struct pb_error *err)
{
	__cleanup(verified_release) struct verified verified = {};
	struct failed_gates failed = {};
	int ret = evidence_verify(report.path, report.signer_checked ? trusted : NULL, &verified,
				  err);

	if (!ret) {
		gates_check(&verified.attested.session, verified.key_kind, report.level, &failed);
		report.verified = &verified;
		report.failed = &failed;
		ret = report_authentic(page, &report, err);
	}
	if (ret == -EBADMSG) {
		report_invalid(page, report.path, err->text);
		return INVALID;
	}
	if (ret)
		return pb_context(err, "cannot verify %s", report.path);
	return failed.count ? DISQUALIFIED : VALID;
}

static int report_main(const struct cmd_args *args, struct pb_error *err)
{
	__cleanup(output_free) struct output output = {
		.path = cmd_value(args, "output") ?: "-",
		.fd = -1,
	};
	struct report report = { .path = args->operands[0] };
	uint8_t trusted[KEY_PUBLIC_SIZE];
	__autohtml struct html page = {};
	json_t *summary;
	int outcome;

	if (parse_request(args, &report, trusted, err) ||
	    check_place(output.path, report.path, err) || output_open(&output, "a page", err))
		return -err->code;
	if (args->json && output_shares_stdout(&output))
		return pb_fail_usage(err, "--json needs standard output for itself; give -o FILE");
	outcome = make_page(&page, report, trusted, err);
	if (outcome < 0 || write_page(&output, &page, err))
		return -err->code;
	if (outcome == INVALID) {
		pb_context(err, "the page says only that %s is invalid", report.path);
		pb_error_print("pbox", err, args->json);
	}
	if (!args->json)
		return outcome;
	summary = json_pack("{ss,sb,sI}", "status", outcome_names[outcome], "signer_checked",
			    report.signer_checked, "bytes", (json_int_t)page.len);
	return cmd_put_json(evidence_with_string(summary, "file", output.path), err) ?: outcome;
}

static const struct cmd_option options[] = {
	{ "output", "FILE", "or -o FILE: where the page goes, if not to standard output" },
	{ "key", "HEX|FILE", "the signer you trust: a public key in hex, or a PEM or hex file" },
	{ "level", "N", "apply the gates of ARL N (1 to 9); needs --key" },
	{}
};

const struct command cmd_report = {
	.name = "report",
	.synopsis = "DIR [-o FILE] [--key HEX|FILE] [--level N]",
	.summary = "Verify a session or a bundle, and write it up as one HTML page",
	.details = "The page has no script and fetches nothing.  The exit status is that of verify,\n"
		   "and there is a page unless it is 2.\n",
	.example = "pbox report ./evidence -o report.html --key signer.hex",
	.options = options,
	.min_operands = 1,
	.max_operands = 1,
	.failure_status = UNREADABLE,
	.run = report_main,
};
