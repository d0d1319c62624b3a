// SPDX-License-Identifier: GPL-2.0
#include <fnmatch.h>
#include <string.h>

#include "evidence/format.h"
#include "text.h"

bool evidence_path_listable(const char *path)
{
	size_t len = strlen(path);
	int depth = 0;

	if (len > EVIDENCE_MAX_PATH || !pb_utf8_valid(path, len) ||
	    !strcmp(path, EVIDENCE_MANIFEST) || !strcmp(path, EVIDENCE_SESSION) ||
	    !fnmatch("attestation*.json", path, FNM_PATHNAME))
		return false;
	/* sha256sum would read these as something else. */
	for (size_t i = 0; i < len; i++)
		if ((unsigned char)path[i] < ' ' || path[i] == 0x7f || path[i] == '\\')
			return false;
	do {
		len = strcspn(path, "/");
		if ((len <= 2 && strspn(path, ".") == len) || ++depth > EVIDENCE_MAX_PATH_DEPTH)
			return false;
		path += len;
	} while (*path++);
	return true;
}
