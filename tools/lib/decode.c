// SPDX-License-Identifier: GPL-2.0
/* The module's messages as structures.  A malformed attribute counts as absent. */
#include <linux/genetlink.h>
#include <stddef.h>
#include <string.h>

#include "wire.h"

static int note_attr(const struct nlattr *attr, void *arg)
{
	struct pb_attrs *attrs = arg;

	if (mnl_attr_get_type(attr) < ARRAY_SIZE(attrs->at))
		attrs->at[mnl_attr_get_type(attr)] = attr;
	return MNL_CB_OK;
}

void pb_attrs_parse(const struct nlmsghdr *msg, struct pb_attrs *attrs)
{
	memset(attrs, 0, sizeof(*attrs));
	mnl_attr_parse(msg, GENL_HDRLEN, note_attr, attrs);
}

static void parse_nest(const struct nlattr *nest, struct pb_attrs *attrs)
{
	memset(attrs, 0, sizeof(*attrs));
	if (nest)
		mnl_attr_parse_nested(nest, note_attr, attrs);
}

uint64_t pb_attr_number(const struct nlattr *attr)
{
	switch (attr ? mnl_attr_get_payload_len(attr) : 0) {
	case sizeof(uint8_t):
		return mnl_attr_get_u8(attr);
	case sizeof(uint16_t):
		return mnl_attr_get_u16(attr);
	case sizeof(uint32_t):
		return mnl_attr_get_u32(attr);
	case sizeof(uint64_t):
		return mnl_attr_get_u64(attr);
	default:
		return 0;
	}
}

static uint64_t number(const struct pb_attrs *attrs, enum pbox_attr type)
{
	return pb_attr_number(attrs->at[type]);
}

static const char *string(const struct pb_attrs *attrs, enum pbox_attr type)
{
	const struct nlattr *attr = attrs->at[type];

	return attr && !mnl_attr_validate(attr, MNL_TYPE_NUL_STRING) ? mnl_attr_get_str(attr) : "";
}

static void decode_dest(const struct pb_attrs *attrs, struct pb_dest *dest)
{
	const struct nlattr *addr = attrs->at[PBOX_A_ADDR];

	memset(dest, 0, sizeof(*dest));
	if (!addr || mnl_attr_get_payload_len(addr) != sizeof(dest->addr))
		return;
	memcpy(&dest->addr, mnl_attr_get_payload(addr), sizeof(dest->addr));
	dest->prefix = attrs->at[PBOX_A_PREFIX] ? number(attrs, PBOX_A_PREFIX) : 128;
	dest->proto = number(attrs, PBOX_A_PROTO);
	dest->port = number(attrs, PBOX_A_PORT);
	snprintf(dest->host, sizeof(dest->host), "%s", string(attrs, PBOX_A_HOST));
}

static void decode_traffic(const struct nlattr *nest, uint64_t bytes[__PBOX_ROLE_COUNT])
{
	struct pb_attrs roles;

	parse_nest(nest, &roles);
	for (enum pbox_role_id role = 0; role < __PBOX_ROLE_COUNT; role++)
		bytes[role] = pb_attr_number(roles.at[role + 1]);
}

void pb_decode_status(const struct pb_attrs *attrs, struct pb_status *status)
{
	struct pb_attrs counters;

	_Static_assert(ARRAY_SIZE(status->counters) <= ARRAY_SIZE(counters.at), "too many counters");
	_Static_assert(ARRAY_SIZE(status->guard) <= ARRAY_SIZE(counters.at), "too many kinds");

	snprintf(status->name, sizeof(status->name), "%s", string(attrs, PBOX_A_SANDBOX));
	status->id = number(attrs, PBOX_A_SANDBOX_ID);
	snprintf(status->cgroup, sizeof(status->cgroup), "%s", string(attrs, PBOX_A_CGROUP_PATH));
	status->owned = attrs->at[PBOX_A_OWNED];
	status->real_clock = attrs->at[PBOX_A_REAL_CLOCK];
	status->pausable = attrs->at[PBOX_A_PAUSABLE];
	status->paused = attrs->at[PBOX_A_PAUSED];
	status->dying = attrs->at[PBOX_A_DYING];
	status->clock_resolution = number(attrs, PBOX_A_CLOCK_RESOLUTION);
	status->clock_offset = (int64_t)number(attrs, PBOX_A_CLOCK_OFFSET);
	status->net_mode = number(attrs, PBOX_A_NET_MODE);
	status->hold_timeout = number(attrs, PBOX_A_HOLD_TIMEOUT);
	status->private_link = number(attrs, PBOX_A_PRIVATE_LINK);
	decode_dest(attrs, &status->private_net);
	status->pod = number(attrs, PBOX_A_POD_ID);
	parse_nest(attrs->at[PBOX_A_COUNTERS], &counters);
	for (size_t i = 0; i < ARRAY_SIZE(status->counters); i++)
		status->counters[i] = pb_attr_number(counters.at[i]);
	status->has_guard = attrs->at[PBOX_A_GUARD];
	parse_nest(attrs->at[PBOX_A_GUARD], &counters);
	for (size_t i = 0; i < ARRAY_SIZE(status->guard); i++)
		status->guard[i] = pb_attr_number(counters.at[i]);
	status->has_traffic = attrs->at[PBOX_A_SENT];
	decode_traffic(attrs->at[PBOX_A_SENT], status->sent);
	decode_traffic(attrs->at[PBOX_A_RECEIVED], status->received);
}

void pb_decode_hold(const struct pb_attrs *attrs, struct pb_hold *hold)
{
	hold->id = number(attrs, PBOX_A_HOLD_ID);
	snprintf(hold->sandbox, sizeof(hold->sandbox), "%s", string(attrs, PBOX_A_SANDBOX));
	hold->kind = number(attrs, PBOX_A_HOLD_KIND);
	decode_dest(attrs, &hold->dest);
	hold->length = number(attrs, PBOX_A_LENGTH);
	hold->pid = number(attrs, PBOX_A_PID);
	hold->role = number(attrs, PBOX_A_ROLE);
	snprintf(hold->exe, sizeof(hold->exe), "%s", string(attrs, PBOX_A_EXE));
	hold->time = number(attrs, PBOX_A_TIME);
	hold->deadline = number(attrs, PBOX_A_DEADLINE);
	snprintf(hold->method, sizeof(hold->method), "%s", string(attrs, PBOX_A_METHOD));
	snprintf(hold->url, sizeof(hold->url), "%s", string(attrs, PBOX_A_URL));
	hold->truncated = attrs->at[PBOX_A_TRUNCATED];
}

void pb_decode_ruling(const struct pb_attrs *attrs, struct pb_ruling *ruling)
{
	ruling->action = number(attrs, PBOX_A_ACTION);
	ruling->rule = number(attrs, PBOX_A_RULE_ID);
	ruling->hold = number(attrs, PBOX_A_HOLD_ID);
	ruling->pid = number(attrs, PBOX_A_PID);
	ruling->role = number(attrs, PBOX_A_ROLE);
	snprintf(ruling->exe, sizeof(ruling->exe), "%s", string(attrs, PBOX_A_EXE));
}

void pb_decode_rule(const struct pb_attrs *attrs, struct pb_rule *rule)
{
	rule->id = number(attrs, PBOX_A_RULE_ID);
	snprintf(rule->sandbox, sizeof(rule->sandbox), "%s", string(attrs, PBOX_A_SANDBOX));
	rule->action = number(attrs, PBOX_A_ACTION);
	decode_dest(attrs, &rule->dest);
}

static void decode_operator(const struct nlattr *nest, struct pb_operator *by)
{
	struct pb_attrs attrs;

	parse_nest(nest, &attrs);
	by->known = nest;
	by->has_loginuid = attrs.at[PBOX_A_LOGINUID];
	by->pid = number(&attrs, PBOX_A_PID);
	by->uid = number(&attrs, PBOX_A_UID);
	by->loginuid = number(&attrs, PBOX_A_LOGINUID);
	snprintf(by->comm, sizeof(by->comm), "%s", string(&attrs, PBOX_A_COMM));
}

/* Its two long strings come last, and to clear them would take longer than all the decoding. */
static void clear_event(struct pb_event *event)
{
	_Static_assert(sizeof(*event) - offsetof(struct pb_event, hold.url) <
		       sizeof(event->hold.url) + sizeof(event->hold.exe) + sizeof(uint64_t),
		       "a field would not be cleared");
	memset(event, 0, offsetof(struct pb_event, hold.url));
	*event->hold.url = '\0';
	*event->hold.exe = '\0';
}

bool pb_decode_event(const struct nlmsghdr *msg, struct pb_event *event)
{
	const struct genlmsghdr *genl = mnl_nlmsg_get_payload(msg);
	const struct nlattr *data;
	struct pb_attrs attrs;

	if (mnl_nlmsg_get_payload_len(msg) < GENL_HDRLEN)
		return false;
	pb_attrs_parse(msg, &attrs);
	clear_event(event);
	event->type = genl->cmd;
	switch (event->type) {
	case PBOX_EVENT_EXEC:
	case PBOX_EVENT_FILE:
	case PBOX_EVENT_PROBING:
	case PBOX_EVENT_TAMPERING:
	case PBOX_EVENT_PEER_JOINED:
	case PBOX_EVENT_PEER_LEFT:
		break;
	case PBOX_EVENT_HELD:
	case PBOX_EVENT_SETTLED:
		pb_decode_hold(&attrs, &event->hold);
		event->rule.id = number(&attrs, PBOX_A_RULE_ID);
		break;
	case PBOX_EVENT_PAYLOAD:
		event->hold.id = number(&attrs, PBOX_A_HOLD_ID);
		break;
	case PBOX_EVENT_RULED:
	case PBOX_EVENT_RULE_ADDED:
	case PBOX_EVENT_RULE_REMOVED:
		pb_decode_rule(&attrs, &event->rule);
		event->private = attrs.at[PBOX_A_PRIVATE_LINK];
		break;
	default:
		return false;
	}

	event->sandbox = string(&attrs, PBOX_A_SANDBOX);
	event->time = number(&attrs, PBOX_A_EVENT_TIME);
	event->pid = number(&attrs, PBOX_A_PID);
	event->role = number(&attrs, PBOX_A_ROLE);
	event->ppid = number(&attrs, PBOX_A_PPID);
	event->uid = number(&attrs, PBOX_A_UID);
	event->euid = number(&attrs, PBOX_A_EUID);
	event->exe = string(&attrs, PBOX_A_EXE);
	event->path = string(&attrs, PBOX_A_PATH);
	data = attrs.at[event->type == PBOX_EVENT_EXEC ? PBOX_A_ARGV : PBOX_A_DATA];
	event->data = data ? mnl_attr_get_payload(data) : "";
	event->data_len = data ? mnl_attr_get_payload_len(data) : 0;
	event->offset = number(&attrs, PBOX_A_OFFSET);
	event->truncated = attrs.at[PBOX_A_TRUNCATED];
	event->file_class = number(&attrs, PBOX_A_FILE_CLASS);
	event->file_op = number(&attrs, PBOX_A_FILE_OP);
	event->outcome = number(&attrs, PBOX_A_OUTCOME);
	event->scope = number(&attrs, PBOX_A_SCOPE);
	decode_operator(attrs.at[PBOX_A_OPERATOR], &event->by);
	event->guard_kind = number(&attrs, PBOX_A_GUARD_KIND);
	event->count = number(&attrs, PBOX_A_COUNT);
	event->target = number(&attrs, PBOX_A_TARGET);
	event->comm = string(&attrs, PBOX_A_COMM);
	event->peer = string(&attrs, PBOX_A_PEER);
	event->peer_net = number(&attrs, PBOX_A_NET_MODE);
	return true;
}
