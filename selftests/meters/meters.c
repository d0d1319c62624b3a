// SPDX-License-Identifier: GPL-2.0
/*
 * Energy counters for a machine that has none, named as intel_rapl and amd_energy name theirs,
 * and a character device that stands for a card.
 *
 * One count of microjoules grows by itself at @watts, and whenever a test raises @added_uj.
 * Each counter shows its own percentage of that.
 */
#include <linux/fs.h>
#include <linux/hwmon.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/powercap.h>

/* As on a processor whose unit is 61 microjoules. */
#define RANGE_UJ	262143328850ULL
/* NVIDIA's. */
#define CARD_MAJOR	195

static bool rapl = true, amd, broken;
static unsigned int watts = 100;
static unsigned long added_uj;
module_param(rapl, bool, 0444);
MODULE_PARM_DESC(rapl, "have powercap zones");
module_param(amd, bool, 0444);
MODULE_PARM_DESC(amd, "have an amd_energy chip");
module_param(watts, uint, 0444);
MODULE_PARM_DESC(watts, "the steady power");
module_param(added_uj, ulong, 0644);
MODULE_PARM_DESC(added_uj, "energy on top of that");
module_param(broken, bool, 0644);
MODULE_PARM_DESC(broken, "fail every reading");

static struct control {
	const char *name;
	struct powercap_control_type *type;
} controls[] = { { "intel-rapl" }, { "intel-rapl-mmio" } };

/* The packages' numbers have a gap, as when a socket's CPUs are offline. */
static struct domain {
	struct control *control;
	const char *name;
	bool in_package;
	unsigned int percent;
	struct powercap_zone *zone;
} zones[] = {
	{ &controls[0], "package-0", false, 100 },
	{ &controls[0], "core", true, 60 },
	{ &controls[0], "uncore", true, 10 },
	{ &controls[0], "dram", true, 20 },
	{ &controls[0], "package-2", false, 50 },
	{ &controls[0], "psys", false, 300 },
	{ &controls[1], "package-0", false, 100 },
};

static const struct {
	const char *label;
	unsigned int percent;
} channels[] = { { "Ecore000", 30 }, { "Ecore001", 30 }, { "Esocket0", 100 }, { "Esocket1", 50 } };

static struct platform_device *platform;
static struct device *chip;
static ktime_t loaded;

static u64 share_uj(unsigned int percent)
{
	return (READ_ONCE(added_uj) + ktime_us_delta(ktime_get(), loaded) * watts) * percent / 100;
}

static int zone_energy(struct powercap_zone *zone, u64 *uj)
{
	for (int i = 0; !READ_ONCE(broken) && i < ARRAY_SIZE(zones); i++) {
		if (zones[i].zone == zone) {
			*uj = share_uj(zones[i].percent) % RANGE_UJ;
			return 0;
		}
	}
	return -EIO;
}

static int zone_range(struct powercap_zone *zone, u64 *uj)
{
	*uj = RANGE_UJ;
	return 0;
}

static int get_limit(struct powercap_zone *zone, int id, u64 *value)
{
	return -ENODATA;
}

static int set_limit(struct powercap_zone *zone, int id, u64 value)
{
	return -EOPNOTSUPP;
}

static const struct powercap_zone_ops zone_ops = {
	.get_energy_uj = zone_energy,
	.get_max_energy_range_uj = zone_range,
};

/* powercap wants these even of a zone that has no constraint. */
static const struct powercap_zone_constraint_ops limit_ops = {
	.get_power_limit_uw = get_limit,
	.set_power_limit_uw = set_limit,
	.get_time_window_us = get_limit,
	.set_time_window_us = set_limit,
};

static int add_zones(void)
{
	struct powercap_control_type *type;
	struct powercap_zone *zone;

	for (int i = 0; i < ARRAY_SIZE(controls); i++) {
		type = powercap_register_control_type(NULL, controls[i].name, NULL);
		if (IS_ERR(type))
			return PTR_ERR(type);
		controls[i].type = type;
	}
	for (int i = 0; i < ARRAY_SIZE(zones); i++) {
		zone = powercap_register_zone(NULL, zones[i].control->type, zones[i].name,
					      zones[i].in_package ? zones[0].zone : NULL, &zone_ops,
					      0, &limit_ops);
		if (IS_ERR(zone))
			return PTR_ERR(zone);
		zones[i].zone = zone;
	}
	return 0;
}

static umode_t chip_mode(const void *data, enum hwmon_sensor_types type, u32 attr, int channel)
{
	return 0440;
}

static int chip_read(struct device *dev, enum hwmon_sensor_types type, u32 attr, int channel,
		     long *value)
{
	*value = type == hwmon_power ? watts * 1000000L : share_uj(channels[channel].percent);
	return READ_ONCE(broken) ? -EIO : 0;
}

static int chip_label(struct device *dev, enum hwmon_sensor_types type, u32 attr, int channel,
		      const char **label)
{
	*label = channels[channel].label;
	return 0;
}

#define CHANNEL	(HWMON_E_INPUT | HWMON_E_LABEL)

static const struct hwmon_channel_info *chip_channels[] = {
	HWMON_CHANNEL_INFO(energy, CHANNEL, CHANNEL, CHANNEL, CHANNEL),
	/* As a card's chip has. */
	HWMON_CHANNEL_INFO(power, HWMON_P_INPUT | HWMON_P_AVERAGE),
	NULL
};

static const struct hwmon_ops chip_ops = {
	.is_visible = chip_mode,
	.read = chip_read,
	.read_string = chip_label,
};

static const struct hwmon_chip_info chip_info = { .ops = &chip_ops, .info = chip_channels };

static int add_chip(void)
{
	platform = platform_device_register_simple("amd_energy", 0, NULL, 0);
	if (IS_ERR(platform))
		return PTR_ERR(platform);
	chip = hwmon_device_register_with_info(&platform->dev, "amd_energy", NULL, &chip_info, NULL);
	return PTR_ERR_OR_ZERO(chip);
}

/* Any request tells which card it reached. */
static long card_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	return iminor(file_inode(file));
}

static int card_mmap(struct file *file, struct vm_area_struct *vma)
{
	return 0;
}

static const struct file_operations card_ops = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = card_ioctl,
	.mmap = card_mmap,
};

static void remove_all(void)
{
	if (!IS_ERR_OR_NULL(chip))
		hwmon_device_unregister(chip);
	platform_device_unregister(platform);
	for (int i = ARRAY_SIZE(zones) - 1; i >= 0; i--)
		if (zones[i].zone)
			powercap_unregister_zone(zones[i].control->type, zones[i].zone);
	for (int i = 0; i < ARRAY_SIZE(controls); i++)
		if (controls[i].type)
			powercap_unregister_control_type(controls[i].type);
	unregister_chrdev(CARD_MAJOR, "card");
}

static int __init meters_init(void)
{
	int err = register_chrdev(CARD_MAJOR, "card", &card_ops);

	if (err)
		return err;
	loaded = ktime_get();
	err = (rapl ? add_zones() : 0) ?: (amd ? add_chip() : 0);
	if (err)
		remove_all();
	return err;
}

module_init(meters_init);
module_exit(remove_all);
MODULE_DESCRIPTION("Energy counters and a card, for tests");
MODULE_LICENSE("GPL");
