#include "events/entry.h"
#include "pipeline/codec/sound.h"

struct audio_payload {
    int frames, channels, sample_rate;
    float values[]; /* [frames, channels], with -1 to 1 as full swing */
};

static bool encode_audio(const struct entry *entry, struct buffer *scratch)
{
    const struct audio_payload *clip = (const void *)entry->payload;
    struct td_error err;
    if (sound_encode_wav(clip->values, clip->frames, clip->channels, clip->sample_rate, scratch,
                         &err) != TD_OK)
        return false;
    Events__Audio audio = EVENTS__AUDIO__INIT;
    audio.sample_rate = (float)clip->sample_rate;
    audio.num_channels = clip->channels;
    audio.length_frames = clip->frames;
    audio.encoded_audio_string = message_bytes(scratch);
    audio.content_type = (char *)"audio/wav";

    Events__Value value = EVENTS__VALUE__INIT;
    value.kind_case = EVENTS__VALUE__KIND_AUDIO;
    value.audio = &audio;
    return entry_emit_value(entry, &value);
}

void summary_audio(struct event_point at, const char *name, const float *values, int count,
                   struct shape shape, int sample_rate, float low, float high)
{
    size_t size = shape_size(shape);
    float middle = (low + high) / 2, scale = 2 / (high - low);
    for (int i = 0; i < count; i++, values += size) {
        char tag[TAG_BYTES];
        snprintf(tag, sizeof tag, "%s/audio/%d", name, i);
        struct entry *entry = entry_create(at, encode_audio, tag,
                                           sizeof(struct audio_payload) + size * sizeof(float));
        if (!entry)
            continue;
        struct audio_payload *clip = (void *)entry->payload;
        *clip = (struct audio_payload){shape.height * shape.width, shape.channels, sample_rate};
        for (size_t j = 0; j < size; j++)
            clip->values[j] = (values[j] - middle) * scale;
        entry_submit(entry);
    }
}
