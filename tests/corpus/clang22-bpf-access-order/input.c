struct __attribute__((preserve_access_index)) packet {
  int length, mark, priority, protocol;
};

int weigh(struct packet *p) { return p->length + p->mark * p->priority - p->protocol; }
