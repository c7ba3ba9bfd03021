#include "record/python_probe.h"

#include <stdio.h>

static void drop_candidates(struct python_probe *probe)
{
	array_for_each (candidate, &probe->candidates)
		image_release(candidate->image);
	probe->candidates.count = 0;
}

static void drop_found(struct python_probe *probe)
{
	if (probe->found.image)
		image_release(probe->found.image);
	probe->found.image = NULL;
}

void python_probe_deinit(struct python_probe *probe)
{
	drop_candidates(probe);
	drop_found(probe);
	array_deinit(&probe->candidates);
}

static void report_unsupported(struct journal *journal, const struct python_runtime *runtime,
			       const struct image *image)
{
	char version[64] = "a version of Python that sprof does not recognise";
	if (runtime->major)
		snprintf(version, sizeof version, "%sPython %d.%d",
			 runtime->free_threaded ? "free-threaded " : "", runtime->major,
			 runtime->minor);
	diagnostics_notice(
		journal_diagnostics(journal), "python_unsupported",
		"%s is %s; this sprof reads 3.%d to 3.%d, so it shows native frames instead",
		image_path(image), version, PYTHON_OLDEST_MINOR, python_newest_minor());
}

static void list_candidates(struct python_probe *probe, const struct address_space *space,
			    const struct memory *memory, struct journal *journal)
{
	const struct code_region *regions;
	size_t count = address_space_regions(space, &regions);
	drop_candidates(probe);
	for (const struct code_region *region = regions; region < regions + count; region++) {
		struct python_runtime runtime;
		if (!python_runtime_find(&runtime, region->image, region->bias, memory))
			continue;
		if (runtime.supported)
			array_push(&probe->candidates,
				   (struct python_candidate){runtime, image_retain(region->image),
							     region->bias});
		else if (memory_read(memory, runtime.address, &(char){0}, 1))
			report_unsupported(journal, &runtime, region->image);
		else /* the thread has ended or called exec, or the library is half loaded */
			probe->scanned = false;
	}
}

static bool is_mapped(const struct python_candidate *candidate, const struct address_space *space)
{
	const struct code_region *regions;
	size_t count = address_space_regions(space, &regions);
	for (size_t i = 0; i < count; i++)
		if (regions[i].image == candidate->image && regions[i].bias == candidate->bias)
			return true;
	return false;
}

bool python_probe_update(struct python_probe *probe, const struct address_space *space,
			 const struct memory *memory, struct journal *journal)
{
	bool changed = false;
	uint64_t generation = address_space_generation(space);
	if (!probe->scanned || generation != probe->generation) {
		probe->scanned = true;
		probe->generation = generation;
		if (probe->found.image && is_mapped(&probe->found, space))
			return false;
		changed = probe->found.image != NULL;
		drop_found(probe);
		list_candidates(probe, space, memory, journal);
	}
	array_for_each (candidate, &probe->candidates) {
		if (python_runtime_is_live(&candidate->runtime, memory)) {
			probe->found = *candidate;
			image_retain(candidate->image);
			drop_candidates(probe);
			return true;
		}
	}
	return changed;
}
