# The tests run outside Compose, and so need the event store's port.
services:
  eventstore:
    ports:
      - 127.0.0.1:2113:2113
