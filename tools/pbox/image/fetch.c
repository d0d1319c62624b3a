// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "evidence/io.h"
#include "image/description.h"
#include "image/fetch.h"
#include "image/stream.h"
#include "session/alloc.h"
#include "session/fs.h"

#define SKOPEO_PROGRAM	"skopeo"
#define COMPLAINT_MAX	700

static const struct transport {
	const char *prefix;
	bool named;
} transports[] = {
	{ "docker://", true }, { "docker-daemon:", true }, { "containers-storage:", true },
	{ "docker-archive:", false }, { "oci:", false }, { "oci-archive:", false },
	{ "dir:", false },
};

static const struct transport *transport_of(const char *source)
{
	for (size_t i = 0; i < ARRAY_SIZE(transports); i++) {
		if (!strncmp(source, transports[i].prefix, strlen(transports[i].prefix)))
			return &transports[i];
	}
	return NULL;
}

bool fetch_is_reference(const char *source)
{
	return transport_of(source);
}

const char *fetch_name_in(const char *reference)
{
	const struct transport *transport = transport_of(reference);
	struct pb_error ignored;
	const char *name;

	if (!transport || !transport->named)
		return NULL;
	name = reference + strlen(transport->prefix);
	/* Which storage to use. */
	if (*name == '[' && strchr(name, ']'))
		name = strchr(name, ']') + 1;
	return image_name_check(name, &ignored) ? NULL : name;
}

int fetch_stream(const char *source, const char *to, uint64_t max_bytes, struct progress *progress,
		 struct pb_error *err)
{
	__autoclose int in = strcmp(source, "-") ? open(source, O_RDONLY | O_NOCTTY | O_CLOEXEC) :
						   dup(STDIN_FILENO);
	__autofree char *block = must(malloc(STREAM_BLOCK));
	struct budget budget = { .max_bytes = max_bytes };
	__autoclose int out = -1;
	ssize_t got;

	if (in < 0)
		return pb_fail_errno(err, "cannot open it");
	if (isatty(in))
		return pb_fail(err, EINVAL, "it is a terminal; send an archive there");
	out = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (out < 0)
		return pb_fail_errno(err, "cannot make a file in the store");
	while ((got = read(in, block, STREAM_BLOCK)) > 0) {
		if (budget_add_bytes(&budget, &progress->done, got, err))
			return -err->code;
		if (io_write(out, block, got))
			return pb_fail_errno(err, "cannot copy it into the store");
	}
	return got ? pb_fail_errno(err, "cannot read it") : 0;
}

int fetch_reference(const char *reference, const char *to, const char *scratch, uint64_t max_bytes,
		    int log, struct pb_error *err)
{
	/* dir: keeps a manifest and a configuration as they are, where oci: would convert them. */
	__autofree char *program = find_program(SKOPEO_PROGRAM), *target = xasprintf("dir:%s", to);
	const char *const argv[] = {
		SKOPEO_PROGRAM, "--override-os", IMAGE_OS, "--override-arch", IMAGE_ARCHITECTURE,
		"--tmpdir", scratch, "copy", "--", reference, target, NULL
	};
	/* Its progress bars would show a manifest's digests as they are, escapes and all. */
	int output = open("/dev/null", O_WRONLY | O_CLOEXEC);
	struct rlimit limit;

	if (!program)
		return pb_fail(err, ENOENT, SKOPEO_PROGRAM " is missing; install it");
	if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur > max_bytes) {
		limit.rlim_cur = max_bytes;
		setrlimit(RLIMIT_FSIZE, &limit);
	}
	if (dup2(output, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0)
		execv(program, (char *const *)argv);
	return pb_fail_errno(err, "cannot run %s", program);
}

uint64_t fetch_size(const char *to)
{
	__autoclosedir DIR *listing = open_listing(AT_FDCWD, to);
	struct dirent *entry;
	uint64_t size = 0;
	struct stat st;

	while (listing && (entry = next_entry(listing))) {
		if (!fstatat(dirfd(listing), entry->d_name, &st, AT_SYMLINK_NOFOLLOW))
			size += st.st_size;
	}
	return size;
}

int fetch_failure(int log, struct pb_error *err)
{
	off_t size = lseek(log, 0, SEEK_END);
	char text[COMPLAINT_MAX + 1] = "", *line, *message;
	ssize_t len = pread(log, text, COMPLAINT_MAX,
			    size > COMPLAINT_MAX ? size - COMPLAINT_MAX : 0);

	while (len > 0 && text[len - 1] == '\n')
		text[--len] = '\0';
	line = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
	/* Its last line is: time="..." level=fatal msg="...", with quotes inside escaped. */
	message = strstr(line, " msg=\"");
	if (message) {
		char *end = line;

		for (message += strlen(" msg=\""); *message && *message != '"'; message++) {
			message += *message == '\\' && message[1];
			*end++ = *message;
		}
		*end = '\0';
	}
	return pb_fail(err, strstr(line, "no space left") ? ENOSPC : EIO,
		       SKOPEO_PROGRAM " failed: %s", *line ? line : "it gave no reason");
}
