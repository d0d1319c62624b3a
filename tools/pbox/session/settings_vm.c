// SPDX-License-Identifier: GPL-2.0
/* The settings of Tier 3. */
#include <string.h>

#include "session/alloc.h"
#include "session/cpus.h"
#include "session/pci.h"
#include "session/settings.h"

int set_vmm(struct config *config, const char *text, struct pb_error *err)
{
	return replace(&config->vmm, strchr(text, '/') ? host_path(config, text) : xstrdup(text));
}

json_t *get_vmm(const struct config *config)
{
	return text_or_null(config->vmm);
}

int set_emulate(struct config *config, const char *text, struct pb_error *err)
{
	return set_switch(&config->emulate, text, err);
}

json_t *get_emulate(const struct config *config)
{
	return json_boolean(config->emulate);
}

int set_kernel(struct config *config, const char *text, struct pb_error *err)
{
	if (*text == '.' || strchr(text, '/'))
		return pb_fail_usage(err, "'%s' is not a release; see /lib/modules", text);
	return replace(&config->kernel, xstrdup(text));
}

json_t *get_kernel(const struct config *config)
{
	return text_or_null(config->kernel);
}

int set_cores(struct config *config, const char *text, struct pb_error *err)
{
	struct cpus cpus;

	if (!cpus_parse(&cpus, text) || !cpus_count(&cpus))
		return pb_fail_usage(err, "'%s' is not a list of CPUs below %d, as in 2-3,8", text,
				     CONFIG_CPUS_MAX);
	return replace(&config->cores, cpus_format(&cpus));
}

json_t *get_cores(const struct config *config)
{
	return text_or_null(config->cores);
}

int set_device(struct config *config, const char *text, struct pb_error *err)
{
	__autofree char *address = pci_address(text);

	if (!address)
		return pb_fail_usage(err, "'%s' is not a PCI address, as in 0000:01:00.0", text);
	for (unsigned int i = 0; i < config->nr_devices; i++) {
		if (!strcmp(config->devices[i], address))
			return 0;
	}
	if (config->nr_devices == CONFIG_DEVICES_MAX)
		return pb_fail_usage(err, "more than %d devices", CONFIG_DEVICES_MAX);
	config->devices = xgrow(config->devices, config->nr_devices + 1, sizeof(*config->devices));
	config->devices[config->nr_devices++] = xstrdup(address);
	return 0;
}

json_t *get_device(const struct config *config)
{
	return list_of(config->devices);
}
