"""kafka-python's record batches, read and written by aiokafka's compiled codec.

kafka-python's own codec is pure Python, and takes longer over a message than scoring it does.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from aiokafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder
from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError
from kafka.record.memory_records import MemoryRecordsBuilder

from streamreject_kafka.client import Record

_FORMAT = 2  # of every record batch since Kafka 0.11


class FetchedRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    """The committed messages in what was fetched from one partition."""

    def _unpack_records(self, where: Any, batches: Any, *_: object) -> Iterator[Any]:
        for batch in batches:
            if not batch.validate_crc():
                raise CorruptRecordError(f"{where} is damaged at offset {batch.base_offset}")
            self.bytes_read += batch.size_in_bytes
            for record in self._committed(batch) if batch.magic == _FORMAT else batch:
                self.next_fetch_offset = record.offset + 1
                yield record
            if batch.magic == _FORMAT:  # past markers, and aborted or compacted messages
                self.next_fetch_offset = batch.next_offset
        self.drain()

    def _committed(self, batch: Any) -> Any:
        self.leader_epoch = batch.leader_epoch
        self._consume_aborted_transactions_up_to(batch.last_offset)
        if batch.is_control_batch:
            self.aborted_producer_ids.discard(batch.producer_id)  # a marker ends its transaction
            return ()
        return () if self._is_batch_aborted(batch) else DefaultRecordBatch(batch._buffer)


class RecordsBuilder(MemoryRecordsBuilder):  # type: ignore[misc]
    """One record batch of at most `size` bytes, in the form that the sender's queue holds."""

    def __init__(self, codec: int, size: int, transactional: bool) -> None:
        super().__init__(_FORMAT, 0, size)
        self._builder = DefaultRecordBatchBuilder(_FORMAT, codec, transactional, -1, -1, -1, size)

    def fill(self, records: Sequence[Record], start: int, now: int) -> int:
        """Take records from `start` on, at least one, and give the index of the first left."""
        append, index = self._builder.append, start
        for index in range(start, len(records)):
            key, value, headers, timestamp = records[index]
            if append(index - start, timestamp or now, key, value, headers) is None:
                break
        else:
            index = len(records)
        self._next_offset = index - start
        return index

    def set_producer_state(self, producer_id: int, epoch: int, sequence: int, _: bool) -> None:
        self._builder.set_producer_state(producer_id, epoch, sequence)
