// SPDX-License-Identifier: GPL-2.0
/* The last words of a guest and its VMM, and what they tell. */
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "vm/vmm.h"

#define QUOTE_MAX	300
/* Enough to empty a pipe of the largest size that its writer can ask for. */
#define DRAIN_READS	32
#define PANIC_MARK	"Kernel panic - not syncing: "
#define AGENT_MARK	"pbox-guest: "

/* Returns whether it got anything. */
static bool read_once(struct vmm_tail *tail)
{
	ssize_t len;
	char *end;

	if (!tail->event)
		return false;
	if (tail->len > VMM_TAIL_SIZE * 3 / 2) {
		memmove(tail->text, tail->text + tail->len - VMM_TAIL_SIZE, VMM_TAIL_SIZE + 1);
		tail->len = VMM_TAIL_SIZE;
	}
	end = tail->text + tail->len;
	len = read(event_get_fd(tail->event), end, sizeof(tail->text) - 1 - tail->len);
	if (len <= 0) {
		if (!len || errno != EAGAIN)
			vmm_tail_close(tail);
		return false;
	}
	for (ssize_t i = 0; i < len; i++)
		end[i] = end[i] ?: '?';
	end[len] = '\0';
	tail->len += len;
	return true;
}

static void on_readable(evutil_socket_t fd, short what, void *arg)
{
	read_once(arg);
}

int vmm_tail_open(struct vmm_tail *tail, struct event_base *base, struct pb_error *err)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return pb_fail_errno(err, "cannot make a pipe");
	evutil_make_socket_nonblocking(ends[0]);
	tail->event = must(event_new(base, ends[0], EV_READ | EV_PERSIST, on_readable, tail));
	event_add(tail->event, NULL);
	return ends[1];
}

void vmm_tail_drain(struct vmm_tail *tail)
{
	for (int i = 0; i < DRAIN_READS && read_once(tail); i++)
		;
}

void vmm_tail_close(struct vmm_tail *tail)
{
	int fd = tail->event ? event_get_fd(tail->event) : -1;

	event_drop(&tail->event);
	close_fd(&fd);
}

/* For "%.*s": as much of the line at @text as a message quotes. */
static int width(const char *text)
{
	size_t len = strcspn(text, "\r\n");

	return (int)MIN(len, QUOTE_MAX);
}

static const char *skip_time(const char *line)
{
	const char *end = line + 1 + (*line == '[' ? strspn(line + 1, " 0123456789.") : 0);

	return *line == '[' && end[0] == ']' && end[1] == ' ' ? end + 2 : line;
}

/*
 * What follows @mark in the first whole line that begins with it.  Further on in a line it
 * could be the name of some command's file.
 */
static const char *find_mark(const struct vmm_tail *tail, const char *mark)
{
	for (const char *line = tail->text, *end; (end = strchr(line, '\n')); line = end + 1) {
		line = skip_time(line);
		if (!strncmp(line, mark, strlen(mark)))
			return line + strlen(mark);
	}
	return NULL;
}

static const char *last_line(const struct vmm_tail *tail)
{
	const char *at = tail->text + tail->len;

	while (at > tail->text && strchr("\r\n ", at[-1]))
		at--;
	if (at == tail->text)
		return NULL;
	while (at > tail->text && at[-1] != '\n')
		at--;
	return at;
}

static int tell_agent(const struct vmm *vmm, struct pb_error *err)
{
	const char *agent = find_mark(&vmm->console, AGENT_MARK);

	if (!agent)
		return 0;
	return pb_fail(err, EIO, "the guest's agent failed: %.*s", width(agent), agent);
}

/* The agent's error comes first, as its end may be what the kernel panics about. */
int vmm_tell_panic(const struct vmm *vmm, struct pb_error *err)
{
	const char *panic = find_mark(&vmm->console, PANIC_MARK);

	if (!panic)
		return 0;
	return tell_agent(vmm, err) ?:
	       pb_fail(err, EIO, "the guest's kernel panicked: %.*s", width(panic), panic);
}

static int tell_console(struct vmm *vmm, struct pb_error *err)
{
	vmm_tail_drain(&vmm->console);
	vmm_tail_drain(&vmm->errors);
	return vmm_tell_panic(vmm, err) ?: tell_agent(vmm, err);
}

static int add_last_line(const struct vmm_tail *tail, const char *whose, struct pb_error *err)
{
	const char *line = last_line(tail);
	size_t len = strlen(err->text);

	if (line)
		snprintf(err->text + len, sizeof(err->text) - len, "; %s last said: %.*s", whose,
			 width(line), line);
	return -err->code;
}

int vmm_tell_end(struct vmm *vmm, struct pb_error *err)
{
	const char *title = vmm->binary.backend->title;

	if (tell_console(vmm, err))
		return -err->code;
	if (!vmm->ended)
		return 0;
	if (!vmm->status) {
		pb_fail(err, EIO, "the guest %s", vmm->booted ? "reset or turned off its machine" :
			"stopped before it had booted");
		return add_last_line(&vmm->console, "its console", err);
	}
	if (WIFSIGNALED(vmm->status))
		pb_fail(err, EIO, "%s was killed by signal %d", title, WTERMSIG(vmm->status));
	else
		pb_fail(err, EIO, "%s failed with status %d", title, WEXITSTATUS(vmm->status));
	return add_last_line(&vmm->errors, "it", err);
}

int vmm_tell_timeout(struct vmm *vmm, struct pb_error *err)
{
	if (tell_console(vmm, err))
		return -err->code;
	pb_fail(err, ETIMEDOUT, "the guest did not boot within %llu s",
		vmm->boot_limit / NSEC_PER_SEC);
	add_last_line(&vmm->console, "its console", err);
	return add_last_line(&vmm->errors, vmm->binary.backend->title, err);
}
