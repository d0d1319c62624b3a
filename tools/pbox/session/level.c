// SPDX-License-Identifier: GPL-2.0
#include "evidence/gates.h"
#include "session/caps.h"
#include "session/container.h"
#include "session/level.h"
#include "telemetry/physical.h"

#define IDLE_DEFAULT	NSEC_PER_SEC

static int check_settings(const struct config *config, unsigned int least, struct pb_error *err)
{
	if (config->tier < least)
		return pb_fail_usage(err, "it needs Tier %u; drop --tier", least);
	if (config->emulate)
		return pb_fail_usage(err, "Tier 3 needs KVM; drop --emulate");
	if (config->tier && config->net != PBOX_NET_RECORD)
		return pb_fail_usage(err, "Tier 1 needs the proxy; %s",
				     "drop --net, and give --hold-timeout 0 to reject every request");
	return 0;
}

int level_configure(struct config *config, struct pb_error *err)
{
	unsigned int least;

	if (!config->level)
		return 0;
	least = gates_tier_for(config->level);
	if (!config->tier_given)
		config->tier = least ?: !!config->isolation;
	config->tier_given = true;
	if (config->tier && !config->net_given)
		config->net = PBOX_NET_RECORD;
	if (!config->idle_given)
		config->idle_time = IDLE_DEFAULT;
	return check_settings(config, least, err) ? pb_context(err, "--level %u", config->level) : 0;
}

static int check_host(struct session *session, struct pb_error *err)
{
	const char *cap = caps_uncontained(session->config->caps);
	/* Tier 3 has refused any runtime but crun and runc. */
	const struct container *box = session->tier == &tier_container ? session->box : NULL;

	if (cap)
		return pb_fail(err, EPERM, "%s leaves the sandbox uncontained; drop --cap-add", cap);
	if (box && (box->runtime.kind == RUNTIME_RUNSC || box->runtime.kind == RUNTIME_UNKNOWN))
		return pb_fail(err, EOPNOTSUPP, "the module must see the commands; drop --runtime");
	if (key_kind(session->key) == KEY_SOFTWARE)
		return pb_fail(err, EKEYREJECTED, "Tier 1 needs a key in hardware; %s",
			       "give --key pkcs11:... or tpm:HANDLE");
	if (physical_lacks(session))
		return pb_fail(err, ENODEV, "Tier 1 needs energy to be measured: %s",
			       physical_lacks(session));
	return 0;
}

int level_check(struct session *session, struct pb_error *err)
{
	const struct config *config = session->config;

	if (!config->level)
		return 0;
	if (config->tier && check_host(session, err))
		return pb_context(err, "--level %u", config->level);
	if (!config->declared.claim)
		session_say(session, "ARL %u needs a claim: give --claim, here or to 'pbox bundle'",
			    config->level);
	return 0;
}
