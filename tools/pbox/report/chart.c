// SPDX-License-Identifier: GPL-2.0
/*
 * Across a chart, places are percentages, and down it pixels.  So it fits any width, and its text
 * keeps its size.  Beyond the limits, neighbours are drawn as their mean.
 */
#include <math.h>
#include <sys/param.h>

#include "replay/field.h"
#include "report/chart.h"
#include "report/tasks.h"
#include "report/value.h"

#define HEIGHT		150
#define AXIS_HEIGHT	22
#define SPAN_HEIGHT	16
#define TICKS		4
#define NUMBERED_MAX	20

/* What is drawn of @count values, which @at gives: -1 for one that is not known. */
struct series {
	const json_t *array;
	double (*at)(const json_t *item);
	size_t count, group;
};

static struct series series_of(const json_t *array, double (*at)(const json_t *), size_t max)
{
	size_t count = json_array_size(array);

	return (struct series){ array, at, count, MAX(howmany(count, max), 1) };
}

static double mean_of(const struct series *series, size_t first, size_t count)
{
	double sum = 0, known = 0;

	for (size_t i = first; i < MIN(first + count, series->count); i++) {
		double value = series->at(json_array_get(series->array, i));

		sum += MAX(value, 0);
		known += value >= 0;
	}
	return known ? sum / known : -1;
}

/* Of groups of so many. */
static double peak_of(const struct series *series, size_t group)
{
	double peak = -1;

	for (size_t i = 0; i < series->count; i += group)
		peak = fmax(peak, mean_of(series, i, group));
	return peak;
}

/* The least round step of which TICKS reach @peak. */
static double step_for(double peak)
{
	static const double rounds[] = { 1, 2, 2.5, 5, 10 };
	double least = fmax(peak / TICKS, 1), power = pow(10, floor(log10(least)));
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(rounds) && rounds[i] * power < least)
		i++;
	return rounds[i] * power;
}

static double y_of(double value, double top)
{
	return HEIGHT * (1 - fmin(fmax(value / top, 0), 1));
}

/* Returns the value at the top. */
static double begin_plot(struct html *html, const char *title, double peak, enum unit unit,
			 int below)
{
	double step = step_for(peak), top = step * fmax(ceil(peak / step), 1);
	char text[AMOUNT_SIZE];

	html_put(html, "<div class=\"plot\"><svg height=\"%d\" role=\"img\" aria-label=\"%s\">\n",
		 HEIGHT + below, title);
	for (int i = 0; i * step <= top; i++) {
		double y = y_of(i * step, top);

		html_put(html, "<line class=\"grid\" x2=\"100%%\" y1=\"%.1f\" y2=\"%.1f\"/>"
			 "<text x=\"-8\" y=\"%.1f\" text-anchor=\"end\">%s</text>\n", y, y, y + 4,
			 i ? amount_text(i * step, unit, text) : "0");
	}
	return top;
}

static void begin_figure(struct html *html, const char *title)
{
	html_put(html, "<figure><figcaption>%s</figcaption>\n", title);
}

static void end_without(struct html *html, const json_t *value)
{
	html_put(html, "<p>");
	put_figure(html, amount_of(value) < 0 ? value : NULL, UNIT_COUNT);
	html_put(html, "</p></figure>\n");
}

static void begin_key(struct html *html)
{
	html_put(html, "</svg></div><ul class=\"key\">");
}

static void put_swatch(struct html *html, const char *class, const char *label)
{
	html_put(html, "<li><svg width=\"14\" height=\"11\"><rect class=\"%s\" width=\"14\" "
		 "height=\"11\"/></svg>%s</li>", class, label);
}

static void begin_line_key(struct html *html, const char *class)
{
	html_put(html, "<li><svg width=\"34\" height=\"10\"><line class=\"%s\" x2=\"34\" y1=\"5\" "
		 "y2=\"5\"/></svg>", class);
}

void chart_put_patterns(struct html *html)
{
	html_put(html, "<svg class=\"defs\" width=\"0\" height=\"0\" aria-hidden=\"true\">"
		 "<pattern id=\"hatch\" width=\"5\" height=\"5\" patternUnits=\"userSpaceOnUse\" "
		 "patternTransform=\"rotate(45)\"><line class=\"hatch\" x1=\"2\" x2=\"2\" y2=\"5\" "
		 "stroke-width=\"2\"/></pattern></svg>\n");
}

/* A sample is the mean of its interval, so it is drawn level.  An unknown one leaves a gap. */
static void put_line(struct html *html, const struct series *series, const char *class, double top)
{
	bool drawing = false;

	html_put(html, "<path class=\"%s\" d=\"", class);
	for (size_t i = 0; i < series->count; i += series->group) {
		double value = mean_of(series, i, series->group);

		if (value >= 0 && drawing)
			html_put(html, "V%.1f", y_of(value, top));
		else if (value >= 0)
			html_put(html, "M%zu %.1f", i, y_of(value, top));
		drawing = value >= 0;
		if (drawing)
			html_put(html, "H%zu", MIN(i + series->group, series->count));
	}
	html_put(html, "\"/>\n");
}

static double percent_of(uint64_t time, uint64_t start, double usec)
{
	return fmin(fmax((double)(int64_t)(time - start) / 10 / usec, 0), 100);
}

static void put_spans(struct html *html, const json_t *tasks, uint64_t start, double usec)
{
	html_put(html, "<text x=\"-8\" y=\"%d\" text-anchor=\"end\">tasks</text>\n",
		 HEIGHT + AXIS_HEIGHT + SPAN_HEIGHT - 4);
	for (size_t i = 0; i < MIN(json_array_size(tasks), CHART_BARS_MAX); i++) {
		const json_t *task = json_array_get(tasks, i);
		double from = percent_of(field_time(task, "begin"), start, usec);
		double to = percent_of(field_time(task, "end"), start, usec);

		if (field_time(task, "begin") && to > from)
			html_put(html, "<rect class=\"%s\" x=\"%.2f%%\" width=\"%.2f%%\" y=\"%d\" "
				 "height=\"%d\"><title>%zu. %s</title></rect>\n",
				 task_has_failed(task) ? "failed" : "span", from, to - from,
				 HEIGHT + AXIS_HEIGHT + 2, SPAN_HEIGHT - 4, i + 1,
				 field_text(task, "task"));
	}
}

static void put_time_axis(struct html *html, double usec)
{
	double scale = usec > TICKS * 3.6e9 ? 3.6e9 : usec > TICKS * 6e7 ? 6e7 : 1;
	double step = scale * step_for(usec / scale / 2);
	char text[AMOUNT_SIZE];

	for (int i = 0; i * step <= 0.97 * usec; i++)
		html_put(html, "<text class=\"%s\" x=\"%.2f%%\" y=\"%d\" text-anchor=\"middle\">"
			 "%s</text>\n", i % 2 ? "odd" : "", 100 * i * step / usec, HEIGHT + 16,
			 i ? amount_text(i * step, UNIT_TIME, text) : "0");
}

static const char *const line_classes[CHART_LINES_MAX] = {
	"line s0", "line s1", "line s2", "line s3", "line s4", "line s5",
};

struct lines {
	struct series series[CHART_LINES_MAX];
	const char *names[CHART_LINES_MAX];
	size_t count, left_out, samples;
	double peak;
};

static void find_lines(struct lines *lines, const json_t *devices)
{
	const char *name;
	json_t *samples;

	json_object_foreach((json_t *)devices, name, samples) {
		struct series series = series_of(samples, amount_of, CHART_POINTS_MAX);
		double peak = peak_of(&series, series.group);

		if (peak < 0 || lines->count == CHART_LINES_MAX) {
			lines->left_out++;
			continue;
		}
		lines->names[lines->count] = name;
		lines->series[lines->count++] = series;
		lines->peak = fmax(lines->peak, peak);
		lines->samples = MAX(lines->samples, series.count);
	}
}

static void put_lines_key(struct html *html, const struct lines *lines)
{
	char mean[AMOUNT_SIZE], peak[AMOUNT_SIZE];

	for (size_t i = 0; i < lines->count; i++) {
		const struct series *series = &lines->series[i];

		begin_line_key(html, line_classes[i]);
		html_put(html, "<code>%s</code> mean %s, peak %s</li>", lines->names[i],
			 amount_text(mean_of(series, 0, series->count), UNIT_POWER, mean),
			 amount_text(peak_of(series, 1), UNIT_POWER, peak));
	}
	if (lines->samples > CHART_POINTS_MAX)
		html_put(html, "<li class=\"cut\">each step is the mean of up to %zu samples</li>",
			 howmany(lines->samples, CHART_POINTS_MAX));
	if (lines->left_out)
		html_put(html, "<li class=\"cut\">devices left out, for want of room or of "
			 "samples: %zu</li>", lines->left_out);
}

void chart_power(struct html *html, const json_t *power, const json_t *tasks)
{
	static const char title[] = "Power over time";
	double interval = amount_of(json_object_get(power, "interval_usec")), top, usec;
	uint64_t start = field_time(power, "start");
	bool has_spans = start && field_time(json_array_get(tasks, 0), "begin");
	struct lines lines = {};

	begin_figure(html, title);
	find_lines(&lines, json_object_get(power, "devices"));
	if (!lines.count || interval < 1) {
		end_without(html, json_object_get(power, "devices") ? NULL : power);
		return;
	}
	usec = interval * (double)lines.samples;
	top = begin_plot(html, title, lines.peak, UNIT_POWER,
			 AXIS_HEIGHT + has_spans * SPAN_HEIGHT);
	put_time_axis(html, usec);
	if (has_spans)
		put_spans(html, tasks, start, usec);
	html_put(html, "<svg height=\"%d\" viewBox=\"0 0 %zu %d\" preserveAspectRatio=\"none\">\n",
		 HEIGHT, lines.samples, HEIGHT);
	for (size_t i = 0; i < lines.count; i++)
		put_line(html, &lines.series[i], line_classes[i], top);
	html_put(html, "</svg>");
	begin_key(html);
	put_lines_key(html, &lines);
	if (has_spans && json_array_size(tasks) > CHART_BARS_MAX)
		html_put(html, "<li class=\"cut\">only the first %d tasks are marked</li>",
			 CHART_BARS_MAX);
	html_put(html, "</ul></figure>\n");
}

static void put_bar(struct html *html, const struct series *series, size_t i, double top,
		    enum unit unit)
{
	size_t last = MIN(i + series->group, series->count);
	double value = mean_of(series, i, series->group), y = y_of(value, top);
	double slot = 100.0 * (double)(last - i) / (double)series->count;
	double middle = 100.0 * (double)i / (double)series->count + slot / 2;
	double width = fmin(slot * 0.72, 9);
	const json_t *task = json_array_get(series->array, i);
	char text[AMOUNT_SIZE];

	if (value < 0) {
		html_put(html, "<text x=\"%.2f%%\" y=\"%d\" text-anchor=\"middle\">&times;"
			 "</text>\n", middle, HEIGHT - 3);
		return;
	}
	html_put(html, "<rect class=\"%s\" x=\"%.2f%%\" width=\"%.2f%%\" y=\"%.1f\" "
		 "height=\"%.1f\"><title>",
		 series->group == 1 && task_has_failed(task) ? "failed" : "bar",
		 middle - width / 2, width, y, HEIGHT - y);
	if (series->group == 1)
		html_put(html, "%zu. %s", i + 1, field_text(task, "task"));
	else
		html_put(html, "%zu to %zu", i + 1, last);
	html_put(html, ": %s</title></rect>\n", amount_text(value, unit, text));
}

static void put_task_axis(struct html *html, size_t count)
{
	size_t step = count <= NUMBERED_MAX ? 1 : (size_t)(2 * step_for((double)count / 4));

	for (size_t i = step; i <= count; i += step)
		html_put(html, "<text class=\"%s\" x=\"%.2f%%\" y=\"%d\" text-anchor=\"middle\">"
			 "%zu</text>\n", count > NUMBERED_MAX / 2 && i / step % 2 ? "odd" : "",
			 100 * ((double)i - 0.5) / (double)count, HEIGHT + 16, i);
}

static void put_bars_key(struct html *html, const struct series *series)
{
	bool failed = false, unknown = false, overlapped = false;

	for (size_t i = 0; i < series->count; i++) {
		const json_t *task = json_array_get(series->array, i);

		failed |= task_has_failed(task);
		overlapped |= json_is_true(json_object_get(task, "overlapped"));
		unknown |= mean_of(series, i, 1) < 0;
	}
	if (series->group > 1)
		html_put(html, "<li class=\"cut\">each bar is the mean of up to %zu tasks</li>",
			 series->group);
	else
		put_swatch(html, "bar", "a task, by its number in the table");
	if (failed && series->group == 1)
		put_swatch(html, "failed", "one that failed");
	if (unknown)
		html_put(html, "<li>&times; not measured</li>");
	if (overlapped)
		html_put(html, "<li class=\"cut\">tasks that overlapped each count all that "
			 "was used meanwhile</li>");
}

static void chart_bars(struct html *html, const char *title, const struct series *series,
		       enum unit unit, const json_t *spread)
{
	double mean = amount_of(json_object_get(spread, "mean_uj"));
	double deviation = amount_of(json_object_get(spread, "deviation_uj"));
	double peak = peak_of(series, series->group), top;
	char text[AMOUNT_SIZE];

	begin_figure(html, title);
	if (peak < 0) {
		end_without(html, json_object_get(json_array_get(series->array, 0), "energy_uj"));
		return;
	}
	top = begin_plot(html, title, fmax(peak, mean), unit, AXIS_HEIGHT);
	if (mean >= 0 && deviation >= 0)
		html_put(html, "<rect class=\"spread\" width=\"100%%\" y=\"%.1f\" "
			 "height=\"%.1f\"/>\n", y_of(mean + deviation, top),
			 y_of(mean - deviation, top) - y_of(mean + deviation, top));
	for (size_t i = 0; i < series->count; i += series->group)
		put_bar(html, series, i, top, unit);
	if (mean >= 0)
		html_put(html, "<line class=\"mean\" x2=\"100%%\" y1=\"%.1f\" y2=\"%.1f\"/>\n",
			 y_of(mean, top), y_of(mean, top));
	put_task_axis(html, series->count);
	begin_key(html);
	put_bars_key(html, series);
	if (mean >= 0) {
		begin_line_key(html, "mean");
		html_put(html, "mean %s</li>", amount_text(mean, unit, text));
	}
	if (mean >= 0 && deviation >= 0)
		put_swatch(html, "spread", "one sample deviation each way");
	html_put(html, "</ul></figure>\n");
}

static double energy_of(const json_t *task)
{
	return amount_of(json_object_get(task, "energy_uj"));
}

static double power_of(const json_t *task)
{
	double usec = amount_of(json_object_get(task, "wall_usec"));

	return usec >= 1 && energy_of(task) >= 0 ? 1e6 * energy_of(task) / usec : -1;
}

void chart_energy(struct html *html, const json_t *tasks, const json_t *spread)
{
	struct series series = series_of(tasks, energy_of, CHART_BARS_MAX);

	chart_bars(html, "Energy by task", &series, UNIT_ENERGY, spread);
}

void chart_mean_power(struct html *html, const json_t *tasks)
{
	struct series series = series_of(tasks, power_of, CHART_BARS_MAX);

	chart_bars(html, "Mean power by task", &series, UNIT_POWER, NULL);
}
