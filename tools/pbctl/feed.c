// SPDX-License-Identifier: GPL-2.0
/*
 * Listening starts before the dump, so each hold is in one or the other.  One
 * that is in both is known by its id.
 */
#include "feed.h"

#define EVENTS		(PBOX_EVENT_BIT(PBOX_EVENT_HELD) | PBOX_EVENT_BIT(PBOX_EVENT_SETTLED))
#define CHECK_MS	1000

struct feed_entry *feed_find(const struct feed *feed, uint64_t id)
{
	for (size_t i = 0; i < feed->count; i++)
		if (feed->entries[i].id == id)
			return &feed->entries[i];
	return NULL;
}

static void forget(struct feed *feed, struct feed_entry *entry)
{
	feed->count--;
	memmove(entry, entry + 1, (feed->entries + feed->count - entry) * sizeof(*entry));
}

static int report(const struct feed *feed, const struct pb_hold *hold, const struct pb_event *end)
{
	if (!feed->report)
		return 0;
	feed->report(feed->call, hold, end);
	return flush_output(feed->err);
}

static int take_hold(const struct pb_hold *hold, void *arg)
{
	struct feed *feed = arg;
	struct feed_entry *entry = feed_find(feed, hold->id), *grown;

	if (entry) {
		entry->stale = false;
		return 0;
	}
	grown = reallocarray(feed->entries, feed->count + 1, sizeof(*grown));
	if (!grown)
		return pb_fail_errno(feed->err, "cannot keep track of the holds");
	feed->entries = grown;
	feed->entries[feed->count++] = (struct feed_entry){ .id = hold->id };
	return report(feed, hold, NULL);
}

static int take_event(const struct pb_event *event, void *arg)
{
	struct feed *feed = arg;
	struct feed_entry *entry;

	if (event->type == PBOX_EVENT_HELD)
		return take_hold(&event->hold, feed);
	entry = feed_find(feed, event->hold.id);
	if (entry)
		forget(feed, entry);
	return report(feed, &event->hold, event);
}

/* To the end, so that no event is older than the next dump. */
static int drain(struct feed *feed)
{
	int ret;

	do {
		ret = pb_client_dispatch(feed->listener, feed->err);
		if (ret == -ENOBUFS && !feed->lost)
			call_note(feed->call, "events were lost, so %s; reading the queue again",
				  "some holds and verdicts are not shown");
		feed->lost |= ret == -ENOBUFS;
	} while (ret > 0 || ret == -ENOBUFS);
	return ret;
}

static int synchronise(struct feed *feed)
{
	int ret;

	feed->lost = false;
	for (size_t i = 0; i < feed->count; i++)
		feed->entries[i].stale = true;
	ret = pb_hold_each(feed->call->client, feed->call->args[0], take_hold, feed, feed->err);
	/* The sandbox has ended, which check_sandbox() will find. */
	if (ret == -ENOENT && feed->call->args[0])
		ret = 0;
	if (!ret)
		ret = drain(feed);
	for (size_t i = feed->count; !ret && i--;) {
		if (!feed->entries[i].stale)
			continue;
		call_note(feed->call, "hold %" PRIu64 " has ended, and how was lost",
			  feed->entries[i].id);
		forget(feed, &feed->entries[i]);
	}
	return ret;
}

/* No event tells of the end of a sandbox. */
static int check_sandbox(struct feed *feed)
{
	const char *name = feed->call->args[0];
	struct pb_status status;
	int ret;

	if (!name)
		return 0;
	ret = pb_sandbox_get(feed->call->client, name, &status, feed->err);
	if (ret != -ENOENT && (ret || status.id == feed->call->sandbox_id))
		return ret;
	feed->ended = true;
	ret = drain(feed);
	call_note(feed->call, "the sandbox '%s' has ended", name);
	return ret;
}

int feed_wait(struct feed *feed, struct pollfd *other)
{
	struct pollfd fds[] = { { .fd = pb_client_fd(feed->listener), .events = POLLIN }, *other };
	int ready = poll(fds, ARRAY_SIZE(fds), feed->lost ? 0 : CHECK_MS), ret;

	if (ready < 0)
		return pb_fail_errno(feed->err, "cannot wait for events");
	other->revents = fds[1].revents;
	ret = ready ? 0 : check_sandbox(feed);
	if (!ret)
		ret = drain(feed);
	return !ret && feed->lost && !feed->ended ? synchronise(feed) : ret;
}

int feed_open(struct feed *feed)
{
	const char *name = feed->call->args[0];
	int ret;

	ret = call_connect(feed->call, name, feed->err) ?:
	      pb_client_open(&feed->listener, feed->err);
	if (ret)
		return ret;
	pb_client_on_event(feed->listener, take_event, feed);
	if (pb_listen(feed->listener, name, EVENTS, feed->err))
		return pb_context(feed->err, "cannot listen for holds");
	return synchronise(feed);
}

void feed_close(struct feed *feed)
{
	pb_client_close(feed->listener);
	free(feed->entries);
}
