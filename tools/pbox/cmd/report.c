// SPDX-License-Identifier: GPL-2.0
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "cmd/output.h"
#include "cmd/verify.h"
#include "evidence/io.h"
#include "report/report.h"
#include "session/alloc.h"
#include "session/fs.h"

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

/* Returns the exit status.  If the folder is invalid, @err says why. */
static int make_page(struct html *page, const struct verify_request *request, struct pb_error *err)
{
	__cleanup(appraisal_release) struct appraisal appraisal = {};
	const struct report report = {
		.path = request->path,
		.signer_checked = request->trusted.count,
		.level = request->level,
		.appraisal = &appraisal,
	};
	int ret = appraise(request->path, &request->trusted, request->level, &appraisal, err) ?:
		  report_authentic(page, &report, err);

	if (ret == -EBADMSG) {
		report_invalid(page, request->path, err->text);
		return VERIFY_INVALID;
	}
	if (ret)
		return pb_context(err, "cannot verify %s", request->path);
	return verify_status_of(&appraisal);
}

static int report_main(const struct cmd_args *args, struct pb_error *err)
{
	__cleanup(verify_request_release) struct verify_request request = {};
	__cleanup(output_free) struct output output = {
		.path = cmd_value(args, "output") ?: "-",
		.fd = -1,
	};
	__autohtml struct html page = {};
	json_t *summary;
	int status;

	if (verify_request_parse(args, &request, err) ||
	    check_place(output.path, request.path, err) || output_open(&output, "a page", err))
		return -err->code;
	if (args->json && output_shares_stdout(&output))
		return pb_fail_usage(err, "--json needs standard output for itself; give -o FILE");
	status = make_page(&page, &request, err);
	if (status < 0 || write_page(&output, &page, err))
		return -err->code;
	if (status == VERIFY_INVALID) {
		pb_context(err, "the page says only that %s is invalid", request.path);
		pb_error_print("pbox", err, args->json);
	}
	if (!args->json)
		return status;
	summary = json_pack("{ss,sb,sI}", "status", verify_status_name(status), "signer_checked",
			    request.trusted.count > 0, "bytes", (json_int_t)page.len);
	return cmd_put_json(evidence_with_string(summary, "file", output.path), err) ?: status;
}

static const struct cmd_option options[] = {
	{ "output", "FILE", "or -o: where the page goes, if not to standard output" },
	CMD_OPTION_TRUSTED, CMD_OPTION_LEVEL,
	{}
};

const struct command cmd_report = {
	.name = "report",
	.synopsis = "DIR [-o FILE] [--key HEX|FILE]... [--level N]",
	.summary = "Verify a session or a bundle, and write it up as one HTML page",
	.details = "The page has no script and fetches nothing.  The exit status is that of\n"
		   "verify, and there is a page unless it is 2.\n",
	.example = "pbox report ./evidence -o report.html --key signer.hex",
	.options = options,
	.min_operands = 1,
	.max_operands = 1,
	.failure_status = VERIFY_UNREADABLE,
	.run = report_main,
};
