/* Who waits for whom, as a picture. Each wait is a row of boxes from left to right: those who wait,
 * what they wait for, the thread that holds that, and so on. Rows join where they meet one box, and
 * an arrow that leads back closes a cycle. */
#include <string.h>

#include "common/support.h"
#include "print/phrases.h"
#include "report/report.h"
#include "report/requests_output.h"

enum {
    COLUMNS = 4,
    BOXES_MAX = 40,
    ARROWS_MAX = 2 * BOXES_MAX,
    WIDTH = 250,
    HEIGHT = 62,
    ACROSS = 300,
    DOWN = 84,
    MARGIN = 4,
};

struct box {
    uint64_t key; /* a thread's record, an object's address, or 0 */
    char *title, *text;
    const char *style;
    int column, row;
};

struct picture {
    struct box boxes[BOXES_MAX];
    struct {
        const struct box *from, *to;
    } arrows[ARROWS_MAX];
    size_t box_count, arrow_count;
    int rows;
    bool is_cut;
};

/* Takes over the texts. Gives the box that is already there, or NULL if there is no room. */
static const struct box *add_box(struct picture *picture, struct box box, const struct box *from)
{
    const struct box *found = NULL;
    for (size_t i = 0; i < picture->box_count; i++) {
        const struct box *each = &picture->boxes[i];
        if (box.key ? each->key == box.key
                    : from && !each->key && each->column && strcmp(each->text, box.text) == 0)
            found = each;
    }
    if (found || picture->box_count == BOXES_MAX) {
        free(box.title);
        free(box.text);
    } else {
        bool is_next_in_row = from && from->column + 1 < COLUMNS;
        box.column = is_next_in_row ? from->column + 1 : from ? COLUMNS - 1 : 0;
        box.row = is_next_in_row ? from->row : picture->rows++;
        picture->boxes[picture->box_count] = box;
        found = &picture->boxes[picture->box_count++];
    }
    picture->is_cut |= !found;
    if (found && from && picture->arrow_count < ARROWS_MAX) {
        picture->arrows[picture->arrow_count].from = from;
        picture->arrows[picture->arrow_count++].to = found;
    }
    return found;
}

static char *place_of(const struct clrpeek_frame *frame)
{
    return frame ? required(cp_place_words(frame)) : format_text("%s", "");
}

static struct box thread_box(const struct clrpeek_activity *thread)
{
    char *who = required(cp_thread_words(thread->thread));
    struct box box = {(uintptr_t)thread, format_text("%s, %s", who, cp_state_words(thread)),
                      place_of(thread->frame),
                      .style = thread->flags & CLRPEEK_ACTIVITY_DEADLOCKED ? "waiter deadlocked"
                                                                           : "waiter"};
    free(who);
    return box;
}

static struct box lock_box(const struct clrpeek_wait *wait)
{
    bool is_named = wait->field || wait->type;
    return (struct box){
        wait->object, format_text("%s", wait->kind <= CLRPEEK_WAIT_MUTEX ? "Lock" : "Wait"),
        is_named ? format_text("%s", wait->field ?: wait->type) : required(cp_wait_words(wait)),
        .style = "thing"};
}

/* It stops at a box that was there before, whose own arrows are drawn. */
static void follow(struct picture *picture, const struct box *box,
                   const struct clrpeek_activity *thread)
{
    while (box && thread->wait) {
        size_t before = picture->box_count;
        box = add_box(picture, lock_box(thread->wait), box);
        if (picture->box_count == before || !thread->wait->owner_count)
            return;
        thread = thread->wait->owners[0];
        box = add_box(picture, thread_box(thread), box);
        if (picture->box_count == before + 1)
            return;
    }
}

static void add_stall(struct picture *picture, const struct clrpeek_stall *stall)
{
    const struct clrpeek_activity *thread = stall->blocker->thread;
    bool has_owner = thread && thread->wait && thread->wait->owner_count;
    bool is_one_thread = thread && stall->count == 1 && !stall->request;
    size_t before = picture->box_count;
    struct box waiters =
        is_one_thread ? thread_box(thread)
                      : (struct box){0,
                                     format_text("%s %s%s", cp_count_text(stall->count).text,
                                                 cp_stall_noun(stall), cp_plural(stall->count)),
                                     place_of(stall->frame), .style = "waiter"};
    const struct box *box = add_box(picture, waiters, NULL);
    if (picture->box_count == before)
        return;
    if (has_owner)
        follow(picture, box, thread);
    else
        add_box(picture,
                (struct box){0, format_text("Waits for"), format_text("%s", stall->blocker->words),
                             .style = "thing"},
                box);
}

static void add_cycles(struct picture *picture, const struct clrpeek_deadlock *const *cycles,
                       size_t count)
{
    for (size_t i = 0; i < count; i++)
        follow(picture, add_box(picture, thread_box(cycles[i]->threads[0]), NULL),
               cycles[i]->threads[0]);
}

static void write_arrow(struct cp_sink *out, const struct box *from, const struct box *to)
{
    int x1 = from->column * ACROSS, y1 = from->row * DOWN, x2 = to->column * ACROSS,
        y2 = to->row * DOWN, gap = DOWN - HEIGHT;
    if (to->column > from->column)
        cp_sink_printf(out, "<path d=\"M%d %d C%d %d %d %d %d %d\"/>", x1 + WIDTH, y1 + HEIGHT / 2,
                       x1 + WIDTH + 30, y1 + HEIGHT / 2, x2 - 30, y2 + HEIGHT / 2, x2,
                       y2 + HEIGHT / 2);
    else if (to->row > from->row)
        cp_sink_printf(out, "<path d=\"M%d %d L%d %d\"/>", x1 + WIDTH / 2, y1 + HEIGHT,
                       x2 + WIDTH / 2, y2);
    else
        cp_sink_printf(out, "<path class=back d=\"M%d %d v%d H%d V%d\"/>", x1 + WIDTH / 2,
                       y1 + HEIGHT, gap * 3 / 4, x2 + WIDTH / 2, y2 + HEIGHT);
}

static void write_picture(struct cp_sink *out, const struct picture *picture)
{
    cp_sink_printf(
        out,
        "<svg id=waits role=img aria-label=\"Who waits for whom\" viewBox=\"%d %d %d %d\">"
        "<marker id=head viewBox=\"0 0 8 8\" refX=8 refY=4 markerWidth=6 markerHeight=6 "
        "orient=auto><polygon points=\"0 0 8 4 0 8\"/></marker>\n",
        -MARGIN, -MARGIN, (COLUMNS - 1) * ACROSS + WIDTH + 2 * MARGIN,
        picture->rows * DOWN + MARGIN);
    for (size_t i = 0; i < picture->arrow_count; i++)
        write_arrow(out, picture->arrows[i].from, picture->arrows[i].to);
    for (const struct box *box = picture->boxes; box < picture->boxes + picture->box_count; box++) {
        cp_sink_printf(out,
                       "\n<foreignObject x=%d y=%d width=%d height=%d><div class=\"%s\" title=\"",
                       box->column * ACROSS, box->row * DOWN, WIDTH, HEIGHT, box->style);
        cp_print(out, "%s", box->text);
        cp_sink_put(out, "\">");
        cp_print_element(out, "b", "", "%s", box->title);
        cp_print(out, "%s", box->text);
        cp_sink_put(out, "</div></foreignObject>");
    }
    cp_sink_put(out, "</svg>\n");
    if (picture->is_cut)
        cp_sink_put(out,
                    "<p class=faint>There are more waits than the picture has room for.</p>\n");
}

void page_write_waits(struct cp_sink *out, const struct clrpeek_report *answer)
{
    const struct clrpeek_threads *threads = answer->threads;
    struct picture picture = {0};
    if (threads) {
        add_cycles(&picture, threads->deadlocks, threads->deadlock_count);
        add_cycles(&picture, threads->possible_deadlocks, threads->possible_deadlock_count);
    }
    for (size_t i = 0; answer->requests && i < answer->requests->stall_count; i++)
        add_stall(&picture, answer->requests->stalls[i]);
    if (picture.box_count)
        write_picture(out, &picture);
    else if (threads && answer->requests)
        cp_sink_put(out,
                    "<p>None of your code waits for a lock, a pool or anything outside.</p>\n");
    for (size_t i = 0; i < picture.box_count; i++) {
        free(picture.boxes[i].title);
        free(picture.boxes[i].text);
    }
    if (threads && threads->pool) {
        char *words = required(cp_pool_words(threads->pool));
        cp_print_element(out, "p", "", "The thread pool has %s.", words);
        free(words);
    }
}
