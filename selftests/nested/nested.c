// SPDX-License-Identifier: GPL-2.0
/*
 * Makes KVM sound on QEMU's emulated SVM.
 *
 * QEMU's VMRUN delivers an injected interrupt, and leaves it pending as an exception too.  If the
 * emulator turns to another CPU before the guest's next exit, the guest takes it a second time,
 * even with interrupts off, and hangs or crashes.  An exit clears it, so this has one follow each
 * injection at once.
 */
#include <linux/irq_work.h>
#include <linux/kprobes.h>
#include <linux/kvm_host.h>
#include <linux/module.h>

static void nothing(struct irq_work *work)
{
}

static DEFINE_PER_CPU(struct irq_work, kick);

/* Interrupts are off from here to VMRUN, so this one waits for the guest. */
static int before_run(struct kprobe *probe, struct pt_regs *regs)
{
	const struct kvm_vcpu *vcpu = (void *)regs_get_kernel_argument(regs, 0);

	if (vcpu->arch.interrupt.injected)
		irq_work_queue(this_cpu_ptr(&kick));
	return 0;
}

static struct kprobe probe = { .symbol_name = "svm_vcpu_run", .pre_handler = before_run };

static int __init nested_init(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		init_irq_work(per_cpu_ptr(&kick, cpu), nothing);
	return register_kprobe(&probe);
}

static void __exit nested_exit(void)
{
	int cpu;

	unregister_kprobe(&probe);
	for_each_possible_cpu(cpu)
		irq_work_sync(per_cpu_ptr(&kick, cpu));
}

module_init(nested_init);
module_exit(nested_exit);
MODULE_DESCRIPTION("Keeps QEMU from delivering an injected interrupt twice");
MODULE_LICENSE("GPL");
