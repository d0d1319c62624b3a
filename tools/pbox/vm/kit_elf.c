// SPDX-License-Identifier: GPL-2.0
/*
 * Dropping debugging data, build ids and signatures.  In pbox's own two files those differ with
 * the folder and the machine of a build.  In the kernel's modules, checking them takes most of the
 * time of a load.  strip would do, but its output changes with its version.
 */
#include <elf.h>
#include <string.h>
#include <sys/param.h>

#include "session/alloc.h"
#include "vm/kit.h"

/* XEN_ELFNOTE_PHYS32_ENTRY */
#define NOTE_PVH_ENTRY	18
#define SECTION_ALIGN	8

static bool holds(const struct kit_bytes *file, uint64_t offset, uint64_t len)
{
	return offset <= file->len && len <= file->len - offset;
}

static Elf64_Ehdr *header_of(const struct kit_bytes *file)
{
	Elf64_Ehdr *head = (Elf64_Ehdr *)file->data;

	if (!holds(file, 0, sizeof(*head)) || memcmp(head->e_ident, ELFMAG, SELFMAG) != 0 ||
	    head->e_ident[EI_CLASS] != ELFCLASS64)
		return NULL;
	return head;
}

static const Elf64_Phdr *segments_of(const struct kit_bytes *file)
{
	const Elf64_Ehdr *head = header_of(file);
	const Elf64_Phdr *parts;

	if (!head || head->e_phentsize != sizeof(*parts) || head->e_phoff % _Alignof(Elf64_Phdr) ||
	    !holds(file, head->e_phoff, head->e_phnum * sizeof(*parts)))
		return NULL;
	parts = (Elf64_Phdr *)(file->data + head->e_phoff);
	for (unsigned int i = 0; i < head->e_phnum; i++) {
		if (!holds(file, parts[i].p_offset, parts[i].p_filesz))
			return NULL;
	}
	return parts;
}

/* The body of a note, among the @size bytes at @notes. */
static struct kit_bytes find_note(char *notes, uint64_t size, const char *owner, uint32_t type)
{
	Elf64_Nhdr note;

	for (uint64_t at = 0, body; at + sizeof(note) <= size;
	     at = body + roundup((uint64_t)note.n_descsz, 4)) {
		memcpy(&note, notes + at, sizeof(note));
		body = at + sizeof(note) + roundup((uint64_t)note.n_namesz, 4);
		if (body + note.n_descsz > size)
			break;
		if (note.n_type == type && note.n_namesz == strlen(owner) + 1 &&
		    !memcmp(notes + at + sizeof(note), owner, note.n_namesz))
			return (struct kit_bytes) { notes + body, note.n_descsz };
	}
	return (struct kit_bytes) {};
}

static void clear_build_id(char *notes, uint64_t size)
{
	struct kit_bytes id = find_note(notes, size, "GNU", NT_GNU_BUILD_ID);

	if (id.data)
		memset(id.data, 0, id.len);
}

bool kit_has_pvh_entry(const struct kit_bytes *file)
{
	const Elf64_Phdr *parts = segments_of(file);

	for (unsigned int i = 0; parts && i < header_of(file)->e_phnum; i++) {
		if (parts[i].p_type == PT_NOTE &&
		    find_note(file->data + parts[i].p_offset, parts[i].p_filesz, "Xen",
			      NOTE_PVH_ENTRY).data)
			return true;
	}
	return false;
}

int kit_trim_program(struct kit_bytes *file, struct pb_error *err)
{
	const Elf64_Phdr *parts = segments_of(file);
	Elf64_Ehdr *head = (Elf64_Ehdr *)file->data;
	uint64_t headers, end;

	if (!parts)
		return pb_fail(err, ENOEXEC, "it is not a 64-bit ELF program");
	headers = MAX(sizeof(*head), head->e_phoff + head->e_phnum * sizeof(*parts));
	end = headers;
	for (unsigned int i = 0; i < head->e_phnum; i++) {
		end = MAX(end, parts[i].p_offset + parts[i].p_filesz);
		/* A note that lies over the headers would change them under this loop. */
		if (parts[i].p_type == PT_NOTE && parts[i].p_offset >= headers)
			clear_build_id(file->data + parts[i].p_offset, parts[i].p_filesz);
	}
	head->e_shoff = 0;
	head->e_shnum = 0;
	head->e_shstrndx = SHN_UNDEF;
	file->len = end;
	return 0;
}

static const Elf64_Shdr *sections_of(const struct kit_bytes *file)
{
	const Elf64_Ehdr *head = header_of(file);
	const Elf64_Shdr *parts, *names;
	uint64_t total = 0;

	if (!head || head->e_type != ET_REL || head->e_shentsize != sizeof(*parts) ||
	    head->e_shoff % _Alignof(Elf64_Shdr) || head->e_shstrndx >= head->e_shnum ||
	    !holds(file, head->e_shoff, head->e_shnum * sizeof(*parts)))
		return NULL;
	parts = (Elf64_Shdr *)(file->data + head->e_shoff);
	names = &parts[head->e_shstrndx];
	if (!names->sh_size || !holds(file, names->sh_offset, names->sh_size) ||
	    file->data[names->sh_offset + names->sh_size - 1])
		return NULL;
	for (unsigned int i = 0; i < head->e_shnum; i++) {
		if (parts[i].sh_name >= names->sh_size)
			return NULL;
		if (parts[i].sh_type == SHT_NOBITS)
			continue;
		if (!holds(file, parts[i].sh_offset, parts[i].sh_size))
			return NULL;
		total += parts[i].sh_size;
	}
	return total <= file->len ? parts : NULL;
}

static bool is_for_debuggers(const char *name)
{
	return !strncmp(name, ".debug_", strlen(".debug_")) ||
	       !strncmp(name, ".rela.debug_", strlen(".rela.debug_")) || !strcmp(name, ".BTF");
}

/* Each section keeps its number, since symbols name it by that. */
int kit_trim_module(struct kit_bytes *file, const char *release, struct pb_error *err)
{
	__autofree char *magic = xasprintf("vermagic=%s ", release);
	const Elf64_Shdr *parts = sections_of(file);
	const Elf64_Ehdr *head = (Elf64_Ehdr *)file->data;
	const char *names;
	bool fits = false;
	Elf64_Shdr *kept;
	char *trimmed;
	size_t len;

	if (!parts)
		return pb_fail(err, ENOEXEC, "it is not a kernel module");
	names = file->data + parts[head->e_shstrndx].sh_offset;
	len = sizeof(*head) + head->e_shnum * sizeof(*parts);
	trimmed = must(calloc(1, len + file->len + (size_t)head->e_shnum * SECTION_ALIGN));
	memcpy(trimmed, head, sizeof(*head));
	((Elf64_Ehdr *)trimmed)->e_shoff = sizeof(*head);
	kept = memcpy(trimmed + sizeof(*head), parts, head->e_shnum * sizeof(*parts));
	for (unsigned int i = 1; i < head->e_shnum; i++) {
		const char *name = names + parts[i].sh_name;

		kept[i].sh_offset = len;
		if (is_for_debuggers(name))
			kept[i].sh_size = 0;
		if (kept[i].sh_type == SHT_NOBITS)
			continue;
		memcpy(trimmed + len, file->data + parts[i].sh_offset, kept[i].sh_size);
		if (kept[i].sh_type == SHT_NOTE)
			clear_build_id(trimmed + len, kept[i].sh_size);
		if (!strcmp(name, ".modinfo"))
			fits = memmem(trimmed + len, kept[i].sh_size, magic, strlen(magic));
		len += roundup(kept[i].sh_size, SECTION_ALIGN);
	}
	free(file->data);
	*file = (struct kit_bytes) { trimmed, len };
	return fits ? 0 : pb_fail(err, ENOEXEC, "it was not built for kernel %s", release);
}
