#include "profile/events.h"

#include "base/clock.h"

bool profile_shows_event(const struct profile *profile, unsigned event)
{
	const struct recorded_event *recorded = profile->meta->events[event];

	return profile->totals[event].samples ||
	       !(event_is_tracker(recorded) || event_is_polled(recorded));
}

/* In nanoseconds; 0 where its samples do not tell. */
static double time_of(const struct profile *profile, unsigned event)
{
	const struct perf_event_attr *attr = &profile->meta->events[event]->attr;

	if (event_is_clock(attr))
		return (double)profile->totals[event].period;
	return attr->freq && attr->sample_freq
		       ? (double)profile->totals[event].samples * SECOND / (double)attr->sample_freq
		       : 0;
}

unsigned profile_main_event(const struct profile *profile)
{
	const struct perf_meta *meta = profile->meta;
	unsigned first = 0, last = meta->event_count - 1;

	while (first <= last && !profile->totals[first].samples)
		first++;
	if (first > last)
		return 0;
	return event_is_polled(meta->events[last]) &&
			       event_counts_time(&meta->events[first]->attr) &&
			       time_of(profile, last) > time_of(profile, first) / 2
		       ? last
		       : first;
}

unsigned profile_event_in_order(const struct profile *profile, unsigned place)
{
	unsigned main_event = profile_main_event(profile);

	return place ? place - (place <= main_event) : main_event;
}
