/* A stand-in for Espressif's camera driver and the Arduino core, with the names and types that the sketch
 * uses. The camera shows frame.bin twice: first cut short, then whole. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef int esp_err_t;
enum ledc_timer_t { LEDC_TIMER_0 };
enum ledc_channel_t { LEDC_CHANNEL_0 };
enum pixformat_t { PIXFORMAT_RGB565, PIXFORMAT_GRAYSCALE };
enum framesize_t { FRAMESIZE_QQVGA = 160, FRAMESIZE_QVGA = 320, FRAMESIZE_VGA = 640 };
enum camera_fb_location_t { CAMERA_FB_IN_PSRAM, CAMERA_FB_IN_DRAM };
enum camera_grab_mode_t { CAMERA_GRAB_WHEN_EMPTY };

struct camera_config_t {
    int pin_pwdn, pin_reset, pin_xclk, pin_sccb_sda, pin_sccb_scl, pin_vsync, pin_href, pin_pclk,
        xclk_freq_hz;
    int pin_d0, pin_d1, pin_d2, pin_d3, pin_d4, pin_d5, pin_d6, pin_d7;
    ledc_timer_t ledc_timer;
    ledc_channel_t ledc_channel;
    pixformat_t pixel_format;
    framesize_t frame_size;
    size_t fb_count;
    camera_fb_location_t fb_location;
    camera_grab_mode_t grab_mode;
};

struct camera_fb_t {
    uint8_t *buf;
    size_t len, width, height;
    pixformat_t format;
};

static uint8_t sensor[640 * 480 * 2];
static camera_fb_t buffer;
static bool lent;

inline esp_err_t esp_camera_init(const camera_config_t *config)
{
    const size_t width = config->frame_size,
                 bytes = fread(sensor, 1, sizeof sensor, fopen("frame.bin", "rb"));
    buffer = {sensor, bytes - 1, width, width * 3 / 4, config->pixel_format};
    return 0;
}

inline camera_fb_t *esp_camera_fb_get() { return lent ? nullptr : (lent = true, &buffer); }
inline void esp_camera_fb_return(camera_fb_t *) { lent = false, buffer.len++; }

static struct {
    void begin(unsigned long) {}
    int (*printf)(const char *, ...) __attribute__((format(printf, 1, 2))) = ::printf;
} Serial;
inline unsigned long micros() { return 0; }
inline void delay(uint32_t) {}

void setup(), loop();
int main() { setup(), loop(), loop(); }
