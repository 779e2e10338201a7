// Calls the runtime from C++ with bad arguments. Prints each check that fails.
#include <cstdio>
#include <initializer_list>

#include "bitspot_m_model.h"

#define CHECK(condition) ((condition) || std::puts(#condition))

static uint8_t pixels[2 * 40 * 30];
static uint32_t work[BITSPOT_M_WORK_WORDS(40, 30)];
static const size_t WORDS = sizeof work / sizeof *work;
static bitspot_box boxes[1];

static bool refuses(bitspot_frame frame, size_t words = WORDS, bitspot_status status = BITSPOT_BAD_ARGUMENT)
{
    size_t count = 9;
    return bitspot_detect(&bitspot_m_model, &frame, work, words, boxes, 1, &count) == status && count == 0;
}

int main()
{
    const bitspot_frame frame = {pixels, 40, 30, 40, BITSPOT_GREY};
    const bitspot_model *model = &bitspot_m_model;
    size_t count;
    CHECK(bitspot_detect(model, &frame, work, WORDS, boxes, 1, &count) >= 0);
    CHECK(bitspot_detect(model, &frame, work, WORDS, nullptr, 0, &count) >= 0);
    CHECK(bitspot_detect(nullptr, &frame, work, WORDS, boxes, 1, &count) == BITSPOT_BAD_ARGUMENT);
    CHECK(bitspot_detect(model, nullptr, work, WORDS, boxes, 1, &count) == BITSPOT_BAD_ARGUMENT);
    CHECK(bitspot_detect(model, &frame, nullptr, WORDS, boxes, 1, &count) == BITSPOT_BAD_ARGUMENT);
    CHECK(bitspot_detect(model, &frame, work, WORDS, nullptr, 1, &count) == BITSPOT_BAD_ARGUMENT);
    CHECK(bitspot_detect(model, &frame, work, WORDS, boxes, 1, nullptr) == BITSPOT_BAD_ARGUMENT);
    uint32_t *unaligned = reinterpret_cast<uint32_t *>(reinterpret_cast<char *>(work) + 1);
    CHECK(bitspot_detect(model, &frame, unaligned, WORDS, boxes, 1, &count) == BITSPOT_BAD_ARGUMENT);
    CHECK(refuses(frame, WORDS - 1, BITSPOT_SHORT_WORK));
    CHECK(refuses(frame, 0, BITSPOT_SHORT_WORK));
    CHECK(refuses({nullptr, 40, 30, 40, BITSPOT_GREY}));
    CHECK(refuses({pixels, 0, 30, 40, BITSPOT_GREY}));
    CHECK(refuses({pixels, 40, -1, 40, BITSPOT_GREY}));
    CHECK(refuses({pixels, 2001, 1, 2001, BITSPOT_GREY}));
    CHECK(refuses({pixels, 1, 2001, 1, BITSPOT_GREY}));
    CHECK(refuses({pixels, 40, 30, 39, BITSPOT_GREY}));
    CHECK(refuses({pixels, 40, 30, 79, BITSPOT_YUYV}));
    CHECK(refuses({pixels, 40, 30, static_cast<size_t>(-40), BITSPOT_GREY}));
    CHECK(refuses({pixels, 40, 30, 80, static_cast<bitspot_format>(7)}));
    CHECK(refuses({pixels, 40, 30, 119, BITSPOT_WITH(BITSPOT_RGB888, BITSPOT_TURN_180 | BITSPOT_MIRROR)}));

    // A changed threshold holds for every label, and names are still found through `tables`.
    bitspot_model copy = *model;
    for (size_t i = 0; i < sizeof pixels; i++) pixels[i] = static_cast<uint8_t>(i * i * i >> 3);
    CHECK(bitspot_detect(&copy, &frame, work, WORDS, boxes, 1, &count) >= 0 && count == 1);
    CHECK(copy.tables[boxes->label].label == copy.labels[boxes->label].name);
    copy.threshold = boxes->score;
    CHECK(bitspot_detect(&copy, &frame, work, WORDS, boxes, 1, &count) >= 0 && count == 1);
    copy.threshold++;
    CHECK(bitspot_detect(&copy, &frame, work, WORDS, boxes, 1, &count) == BITSPOT_OK && count == 0);

    const bitspot_frame unseen = {nullptr, 40, 30, 40, BITSPOT_GREY};
    bitspot_search search;
    CHECK(bitspot_begin(&search, model, &unseen, work, 1) == BITSPOT_SHORT_WORK);
    CHECK(bitspot_add_hit(&search, 0, 0, 0, 0, 0) == BITSPOT_BAD_ARGUMENT);
    CHECK(bitspot_begin(&search, model, &unseen, work, WORDS) == BITSPOT_OK);
    for (int field = 0; field < 5; field++)
        for (int value : {-1, field ? 500 : 32768}) {
            int hit[5] = {};
            hit[field] = value;
            CHECK(bitspot_add_hit(&search, hit[0], hit[1], hit[2], hit[3], hit[4]) == BITSPOT_BAD_ARGUMENT);
        }
    CHECK(bitspot_add_hit(&search, 2, 0, 0, 0, 0) == BITSPOT_OK);
    CHECK(bitspot_finish(&search, boxes, 1, &count) == BITSPOT_OK && count == 1);
    CHECK(bitspot_finish(&search, boxes, 1, &count) == BITSPOT_BAD_ARGUMENT && count == 0);
}
