// SPDX-License-Identifier: GPL-2.0
/* Holds, verdicts and sandboxes, for people and as JSON. */
#include <ctype.h>
#include <sys/param.h>

#include "names.h"
#include "pbctl.h"
#include "text.h"
#include "units.h"

#define HEX_WIDTH	16
#define BRIEF_LINES	12
#define BRIEF_BYTES	768

int flush_output(struct pb_error *err)
{
	if (fflush(stdout) || ferror(stdout))
		return pb_fail_errno(err, "cannot write to standard output");
	return 0;
}

void json_hex(const char *key, const void *data, size_t len)
{
	printf(",\"%s_hex\":\"", key);
	for (size_t i = 0; i < len; i++)
		printf("%02x", ((const uint8_t *)data)[i]);
	putchar('"');
}

void json_text(const char *key, const char *text)
{
	printf(",\"%s\":", key);
	pb_put_json_string(stdout, text, strlen(text));
	if (!pb_utf8_valid(text, strlen(text)))
		json_hex(key, text, strlen(text));
}

void json_hold(const struct pb_hold *hold)
{
	char addr[PB_DEST_SIZE], time[PB_UNIT_SIZE];

	printf("{\"id\":%" PRIu64, hold->id);
	json_text("sandbox", hold->sandbox);
	json_text("kind", pb_hold_kind_name(hold->kind));
	json_text("proto", pb_proto_name(hold->dest.proto));
	json_text("addr", pb_format_addr(&hold->dest, addr));
	printf(",\"port\":%u,\"length\":%u,\"pid\":%u", hold->dest.port, hold->length, hold->pid);
	json_text("exe", hold->exe);
	json_text("time", pb_format_time(hold->time, time));
	json_text("deadline", pb_format_time(hold->deadline, time));
}

static void print_line(FILE *out, const char *label, const void *text, size_t len)
{
	fputs(label, out);
	pb_put_escaped(out, text, len);
	fputc('\n', out);
}

void print_hold_row(const struct pb_hold *hold)
{
	char dest[PB_DEST_SIZE];

	printf("%-12" PRIu64 " %-16s %-7s %-5s %-22s %-6u %-7u ", hold->id, hold->sandbox,
	       pb_hold_kind_name(hold->kind), pb_proto_name(hold->dest.proto),
	       pb_format_dest(&hold->dest, dest), hold->length, hold->pid);
	print_line(stdout, "", hold->exe, strlen(hold->exe));
}

/* These print the line that starts at @at, and return how many bytes it shows. */
static size_t print_text_line(FILE *out, const uint8_t *bytes, size_t at, size_t end)
{
	const uint8_t *newline = memchr(bytes + at, '\n', end - at);
	size_t len = (newline ? (size_t)(newline - bytes) + 1 : end) - at;

	print_line(out, "  | ", bytes + at, len);
	return len;
}

static size_t print_hex_line(FILE *out, const uint8_t *bytes, size_t at, size_t end)
{
	size_t len = MIN(end - at, HEX_WIDTH);

	fprintf(out, "  %05zx ", at);
	for (size_t i = at; i < at + len; i++)
		fprintf(out, " %02x", bytes[i]);
	fprintf(out, "%*s", (int)(HEX_WIDTH - len) * 3 + 2, "");
	for (size_t i = at; i < at + len; i++)
		fputc(isprint(bytes[i]) ? bytes[i] : '.', out);
	fputc('\n', out);
	return len;
}

void print_hold(FILE *out, const struct pb_hold *hold, const void *payload, bool brief)
{
	bool text = pb_utf8_valid(payload, hold->length) && !memchr(payload, 0, hold->length);
	size_t at = 0, end = brief && hold->length > BRIEF_BYTES ? BRIEF_BYTES : hold->length;
	char dest[PB_DEST_SIZE], time[PB_UNIT_SIZE];

	fprintf(out, "hold %" PRIu64 " of %s: %s %s to %s\n", hold->id, hold->sandbox,
		pb_proto_name(hold->dest.proto), pb_hold_kind_name(hold->kind),
		pb_format_dest(&hold->dest, dest));
	print_line(out, "  program   ", hold->exe, strlen(hold->exe));
	fprintf(out, "  pid       %u\n", hold->pid);
	fprintf(out, "  since     %s\n", pb_format_time(hold->time, time));
	fprintf(out, "  deadline  %s\n", pb_format_time(hold->deadline, time));
	fprintf(out, "  payload   %u bytes\n", hold->length);
	for (int lines = 0; at < end && !(brief && lines == BRIEF_LINES); lines++)
		at += (text ? print_text_line : print_hex_line)(out, payload, at, end);
	if (at < hold->length)
		fprintf(out, "  ... and %zu bytes that are not shown\n", hold->length - at);
}

void print_verdict(const struct call *call, uint64_t id, enum pbox_action action,
		   enum pbox_scope scope)
{
	const char *event = pb_outcome_name(action == PBOX_ACTION_ALLOW ? PBOX_OUTCOME_APPROVED :
									  PBOX_OUTCOME_REJECTED);

	if (call->json)
		printf("{\"id\":%" PRIu64 ",\"event\":\"%s\",\"scope\":\"%s\"}\n", id, event,
		       pb_scope_name(scope));
	else
		printf("%s %" PRIu64 " (%s)\n", event, id, pb_scope_name(scope));
}

static void json_status(const struct pb_status *status)
{
	char dest[PB_DEST_SIZE];

	printf("{\"id\":%" PRIu64, status->id);
	json_text("sandbox", status->name);
	json_text("cgroup", status->cgroup);
	printf(",\"owned\":%s,\"dying\":%s", status->owned ? "true" : "false",
	       status->dying ? "true" : "false");
	json_text("net", pb_net_mode_name(status->net_mode));
	if (status->private_link)
		json_text("private_network", pb_format_dest(&status->private_net, dest));
	printf(",\"hold_timeout_ns\":%" PRIu64 ",\"clock_resolution_ns\":%" PRIu64,
	       status->hold_timeout, status->clock_resolution);
	printf(",\"clock_offset_ns\":%" PRId64 ",\"counters\":", status->clock_offset);
	for (int i = PBOX_COUNTER_TASKS; i < __PBOX_COUNTER_COUNT; i++)
		printf("%c\"%s\":%" PRIu64, i == PBOX_COUNTER_TASKS ? '{' : ',', pb_counter_name(i),
		       status->counters[i]);
	puts("}}");
}

void print_status(const struct call *call, const struct pb_status *status)
{
	const char *owner = status->dying ? "gone; the sandbox is ending" : "a Supervisor";
	char span[PB_UNIT_SIZE], dest[PB_DEST_SIZE];

	if (call->json) {
		json_status(status);
		return;
	}
	printf("%s\n", status->name);
	print_line(stdout, "  cgroup             ", status->cgroup, strlen(status->cgroup));
	printf("  owner              %s\n", status->owned ? owner : "none");
	printf("  net                %s\n", pb_net_mode_name(status->net_mode));
	if (status->private_link)
		printf("  private_network    %s\n", pb_format_dest(&status->private_net, dest));
	printf("  hold_timeout       %s\n", pb_format_duration(status->hold_timeout, span));
	printf("  clock_resolution   %s\n", pb_format_duration(status->clock_resolution, span));
	printf("  clock_offset       %+.3fs\n", (double)status->clock_offset / NSEC_PER_SEC);
	for (int i = PBOX_COUNTER_TASKS; i < __PBOX_COUNTER_COUNT; i++)
		printf("  %-18s %" PRIu64 "\n", pb_counter_name(i), status->counters[i]);
}
