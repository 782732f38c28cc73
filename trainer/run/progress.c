#include "trainer/run/progress.h"

#include "base/system.h"
#include "comm/job.h"

typedef struct {
    char text[64];
} phrase;

static phrase duration(double seconds)
{
    phrase p;
    long s = (long)(seconds + 0.5);
    if (s >= 3600)
        snprintf(p.text, sizeof p.text, "%ldh%02ldm", s / 3600, s / 60 % 60);
    else if (s >= 60)
        snprintf(p.text, sizeof p.text, "%ldm%02lds", s / 60, s % 60);
    else
        snprintf(p.text, sizeof p.text, "%lds", s);
    return p;
}

/* The time left goes by the wall clock, so that it includes evaluation and checkpoints. */
static phrase pace(const rx_progress *p, const rx_position *at)
{
    double rate = (double)(at->sentences - p->from.sentences) / (at->seconds - p->from.seconds);
    double step_time = (rx_now() - p->began) / (double)(at->step - p->from.step);
    phrase words;
    snprintf(words.text, sizeof words.text, "%.0f sentences/s  %.20s left", rate,
             duration(step_time * (double)(p->last_step - at->step)).text);
    return words;
}

void rx_progress_start(rx_progress *progress, rx_progress_style style, const char *label,
                       const rx_schedule *schedule, const rx_position *at, size_t last_step)
{
    if (style == RX_SHOW_AUTO) style = rx_messages_reach_terminal() ? RX_SHOW_BAR : RX_SHOW_LINES;
    *progress = (rx_progress){.style = style,
                              .epochs = schedule->options.epochs,
                              .epoch_steps = schedule->epoch_steps,
                              .last_step = last_step,
                              .from = *at,
                              .began = rx_now(),
                              .shown = rx_now()};
    snprintf(progress->label, sizeof progress->label, "%s", label);
}

void rx_progress_step(rx_progress *progress, const rx_position *at, double loss)
{
    rx_progress *p = progress;
    if (p->style == RX_SHOW_NONE || rx_now() - p->shown < (p->style == RX_SHOW_BAR ? 0.1 : 30))
        return;
    p->shown = rx_now();
    size_t epoch = rx_ceil_div(at->step, p->epoch_steps);
    if (p->style == RX_SHOW_LINES) {
        rx_note("%sepoch %zu/%zu  step %zu/%zu  loss %.4f  %s", p->label, epoch, p->epochs,
                at->step, p->last_step, loss, pace(p, at).text);
        return;
    }
    static const char full[] = "===============";
    int width = sizeof full - 1, filled = (int)((size_t)width * at->step / p->last_step);
    /* No wrapping; then a whole line, which mpirun forwards at once; then back up onto it. */
    fprintf(stderr, "\r\033[?7l%sepoch %zu/%zu [%-*.*s] loss %.4f  %s\033[K\033[?7h\n\033[A",
            p->label, epoch, p->epochs, width, filled, full, loss, pace(p, at).text);
    p->bar_drawn = true;
}

void rx_progress_epoch(rx_progress *progress, const rx_position *at, double loss,
                       const char *score_name)
{
    if (progress->style == RX_SHOW_NONE) return;
    rx_progress_clear(progress);
    phrase dev = {""};
    if (score_name)
        snprintf(dev.text, sizeof dev.text, "dev %s %.4f%c ", score_name, at->last_score,
                 at->best_step == at->step ? '*' : ' ');
    rx_note("%sepoch %zu/%zu  loss %.4f  %s%s", progress->label, at->step / progress->epoch_steps,
            progress->epochs, loss, dev.text, pace(progress, at).text);
    if (progress->style == RX_SHOW_LINES) progress->shown = rx_now();
}

void rx_progress_clear(rx_progress *progress)
{
    if (progress->bar_drawn) fputs("\r\033[K", stderr);
    progress->bar_drawn = false;
}
