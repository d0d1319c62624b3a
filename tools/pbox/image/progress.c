// SPDX-License-Identifier: GPL-2.0
#include <sys/ioctl.h>

#include "image/progress.h"

#define BAR		"##############################"
#define ERASE_REST	"\033[K"

const char *format_size(uint64_t bytes, char buf[PB_UNIT_SIZE])
{
	const char *unit = " KMGTPE";
	double size = bytes;

	for (; size >= 1024; unit++)
		size /= 1024;
	if (*unit == ' ')
		snprintf(buf, PB_UNIT_SIZE, "%.0f", size);
	else
		snprintf(buf, PB_UNIT_SIZE, "%.*f%c", size < 10, size, *unit);
	return buf;
}

static const char *step_name(enum progress_step step)
{
	switch (step) {
	case PROGRESS_DECOMPRESSING:
		return "decompressing";
	case PROGRESS_CHECKING:
		return "checking";
	case PROGRESS_UNPACKING:
		return "unpacking";
	default:
		return "reading";
	}
}

void progress_draw(const struct progress *progress)
{
	const int width = sizeof(BAR) - 1;
	struct progress now = *progress;
	char label[64], line[160], size[PB_UNIT_SIZE];
	struct winsize window = {};

	if (now.layers)
		snprintf(label, sizeof(label), "%s layer %u/%u", step_name(now.step), now.layer,
			 now.layers);
	else
		snprintf(label, sizeof(label), "%s", step_name(now.step));
	if (now.total) {
		double part = now.done < now.total ? (double)now.done / now.total : 1;

		snprintf(line, sizeof(line), "%-24s[%-*.*s] %3d%% of %s", label, width,
			 (int)(part * width), BAR, (int)(part * 100), format_size(now.total, size));
	} else {
		snprintf(line, sizeof(line), "%-24s%s", label, format_size(now.done, size));
	}
	/* A line that wraps cannot be drawn over. */
	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	fprintf(stderr, "\r%.*s" ERASE_REST, window.ws_col - 1, line);
}

void progress_erase(void)
{
	fputs("\r" ERASE_REST, stderr);
}
