"""Prepared data straight from arrays."""

from dataclasses import replace

from lipread.corpora.prepared import DataInfo, PreparedData
from lipread.corpora.store import Record, open_store


def write_prepared(folder, examples, corpus="test", **info):
    """`examples` holds `(clip, video, audio)`. Either array may be None."""
    clips = []
    with open_store(folder, DataInfo(corpus=corpus, **info)) as store:
        for clip, video, audio in examples:
            store.add(clip.id, Record.encode(video, audio, clip.frames))
            place = store.stored[clip.id]
            clips.append(
                replace(clip, has_video=place.has_video, has_audio=place.has_audio, location=place[:2])
            )
        store.finish(clips)
    return PreparedData(folder)
