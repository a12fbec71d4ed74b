"""These names have moved to `covey.prepare`."""

from covey.prepare import Prepared as Prepared
from covey.prepare import prepare_source as prepare_source
from covey.prepare import prepare_table

prepare = prepare_table
