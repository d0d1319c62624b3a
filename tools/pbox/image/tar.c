// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "image/tar.h"
#include "session/alloc.h"

struct archive *tar_new(void)
{
	struct archive *tar = must(la.read_new());

	la.read_support_format_tar(tar);
	la.read_support_format_empty(tar);
	return tar;
}

void tar_free(struct archive **tar)
{
	la.read_free(*tar);
}

int tar_failure(struct archive *tar, struct pb_error *err)
{
	return pb_fail(err, EBADMSG, "it is truncated, damaged or no tar archive (%s)",
		       la.error_string(tar) ?: "no reason given");
}

int tar_next(struct archive *tar, struct archive_entry **entry, struct pb_error *err)
{
	int ret = la.read_next_header(tar, entry);

	if (ret == ARCHIVE_EOF)
		return 0;
	/* In the C locale, a name beyond ASCII gets this warning and keeps its exact bytes. */
	if (ret == ARCHIVE_WARN && strstr(la.error_string(tar) ?: "", "to current locale"))
		ret = ARCHIVE_OK;
	return ret == ARCHIVE_OK && la.entry_pathname(*entry) ? 1 : tar_failure(tar, err);
}

int tar_check_end(struct archive *tar, struct pb_error *err)
{
	if (la.filter_bytes(tar, 0) > la.read_header_position(tar))
		return 0;
	return pb_fail(err, EBADMSG, "it is truncated: the tar archive has no end mark");
}
