/* An Arduino Mega under simavr: its bootloader, its UART on a pty, and 32 sensors behind two multiplexers.
 *
 * Usage: mega SPEED HEX...      A speed of 0 is as fast as it goes, but waits for a host that has fallen behind.
 * Prints the pty's name, then "SAMPLE_VALVE PURGE_VALVE PUMP_DUTY" at each change. Opening the pty resets the board.
 * Reads lines from stdin, and exits at its end:
 *   r        reset
 *   p        cut the power for a moment
 *   h        hang the processor
 *   s MV...  what the 32 sensors give in clean air, then what they give in the sample, then their time constant in ms
 */
#define _GNU_SOURCE
#include <avr_adc.h>
#include <avr_timer.h>
#include <avr_uart.h>
#include <fcntl.h>
#include <math.h>
#include <pty.h>
#include <sim_avr.h>
#include <sim_hex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <time.h>
#include <unistd.h>

enum { HZ = 16000000, SLICE = HZ / 200, BOOTLOADER = 0x3E000, SENSORS = 32 };
enum { PORTA = 0x22, PORTE = 0x2E, ADCSRA = 0x7A, ADSC = 0x40, TCCR3A = 0x90, OCR3A = 0x98, RAM = 0x200 };
static avr_t *avr;
static int pty, uart_full;
static double clean_mv[SENSORS], sample_mv[SENSORS], time_constant_ms, exposure;

static void sent(avr_irq_t *irq, uint32_t value, void *_) {
  char byte = value;
  if (write(pty, &byte, 1) < 0) return; /* With nobody reading, bytes are lost. */
}

static void filled(avr_irq_t *irq, uint32_t value, void *full) { uart_full = full != NULL; }

static int sample_valve(void) { return avr->data[PORTA] >> 4 & 1; }

static void converting(avr_irq_t *irq, uint32_t value, void *_) {
  for (int input = 0; input < 2; input++) {
    int sensor = 16 * input + (avr->data[PORTA] & 15);
    double share = time_constant_ms ? exposure : sample_valve();
    double noise_mv = time_constant_ms ? 10 * drand48() - 5 : 0;
    avr_irq_t *pin = avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_ADC0 + input);
    avr_raise_irq(pin, clean_mv[sensor] + share * (sample_mv[sensor] - clean_mv[sensor]) + noise_mv);
  }
}

static void report_flow(FILE *reports) {
  static int last = -1, seen = -1;
  int duty = avr->data[TCCR3A] & 0x80 ? avr->data[OCR3A] : avr->data[PORTE] & 8 ? 255 : 0;
  int flow = (avr->data[PORTA] >> 4 & 3) << 8 | duty;
  /* Twice in a row, since the three pins do not change in the same instant. */
  if (flow == seen && flow != last) {
    fprintf(reports, "%d %d %d\n", flow >> 8 & 1, flow >> 9, duty);
    last = flow;
  }
  seen = flow;
}

static void no_sleep(avr_t *avr, avr_cycle_count_t cycles) {}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

static avr_irq_t *uart(int irq) { return avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), irq); }

static void obey(char *line) {
  if (*line == 'p') memset(avr->data + RAM, 0x55, avr->ramend - RAM);
  if (*line == 'p' || *line == 'r') avr_reset(avr);
  if (*line == 'h') {
    avr->pc = 0x1F000;
    avr->flash[avr->pc] = 0xFF, avr->flash[avr->pc + 1] = 0xCF; /* rjmp to itself */
    avr->state = cpu_Running;
  }
  if (*line++ == 's') {
    for (int sensor = 0; sensor < SENSORS; sensor++) clean_mv[sensor] = strtod(line, &line);
    for (int sensor = 0; sensor < SENSORS; sensor++) sample_mv[sensor] = strtod(line, &line);
    time_constant_ms = strtod(line, &line);
  }
}

/* simavr 1.6 lacks phase-correct PWM, and has each such timer overflow at every count. No interrupt of theirs is
 * enabled, but following them would take nine tenths of the time. */
static void stop_unmodelled_timers(void) {
  for (avr_io_t *io = avr->io_port; io; io = io->next) {
    avr_timer_t *timer = (avr_timer_t *)io;
    if (strcmp(io->kind, "timer") || timer->tov_top || avr_regbit_get(avr, timer->overflow.enable)) continue;
    timer->tov_base = avr->cycle; /* Or the next change of duty would make up for every overflow since. */
    for (avr_cycle_timer_slot_p slot = avr->cycle_timers.timer, next; slot; slot = next) {
      next = slot->next;
      if (slot->param == timer) avr_cycle_timer_cancel(avr, slot->timer, timer);
    }
  }
}

/* False if the processor has crashed. */
static int run_slice(void) {
  stop_unmodelled_timers();
  for (avr_cycle_count_t from = avr->cycle; avr->cycle - from < SLICE;) {
    int state = avr_run(avr);
    if (state == cpu_Done || state == cpu_Crashed) return 0;
    /* analogRead() only polls during a conversion, so the clock can skip to the next event, as it does in sleep. */
    if (avr->data[ADCSRA] & ADSC && avr->sreg[S_I] && !avr_has_pending_interrupts(avr)) {
      avr_cycle_count_t idle = avr_cycle_timer_process(avr);
      if (avr->data[ADCSRA] & ADSC && !avr_has_pending_interrupts(avr)) avr->cycle += idle;
    }
  }
  return 1;
}

int main(int argc, char **argv) {
  struct termios raw = {0};
  int far_end, opens = inotify_init1(IN_NONBLOCK);
  /* simavr prints on stdout too, so its lines go to stderr. */
  FILE *reports = fdopen(dup(1), "w");
  dup2(2, 1);
  cfmakeraw(&raw);
  if (argc < 3 || openpty(&pty, &far_end, NULL, &raw, NULL)) return 1;
  if (inotify_add_watch(opens, ttyname(far_end), IN_OPEN) < 0) return 1;
  fcntl(pty, F_SETFL, O_NONBLOCK);
  fcntl(0, F_SETFL, O_NONBLOCK);
  setlinebuf(reports);
  fprintf(reports, "%s\n", ttyname(far_end));

  avr = avr_make_mcu_by_name("atmega2560");
  avr_init(avr);
  for (int file = 2; file < argc; file++) {
    uint32_t size, start;
    uint8_t *code = read_ihex_file(argv[file], &size, &start);
    if (!code) return 1;
    memcpy(avr->flash + start, code, size);
  }
  avr->codeend = avr->flashend;
  avr->pc = avr->reset_pc = BOOTLOADER;
  avr->frequency = HZ;
  avr->vcc = avr->avcc = 5000;
  avr->aref = 3300;
  avr->sleep = no_sleep;
  uint32_t no_echo_or_pause = 0;
  avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &no_echo_or_pause);
  avr_irq_register_notify(uart(UART_IRQ_OUTPUT), sent, NULL);
  avr_irq_register_notify(uart(UART_IRQ_OUT_XON), filled, NULL);
  avr_irq_register_notify(uart(UART_IRQ_OUT_XOFF), filled, avr);
  avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_OUT_TRIGGER), converting, NULL);

  /* Time that a loaded machine loses is not made up, or the host would seem to fall silent. */
  double speed = atof(argv[1]), heard_at = now();
  for (avr_cycle_count_t unheard = 0;; unheard += SLICE) {
    double started = now();
    char line[4096], byte;
    clearerr(stdin);
    while (fgets(line, sizeof line, stdin)) obey(line);
    if (feof(stdin)) return 0;
    if (read(opens, line, sizeof line) > 0) {
      avr_reset(avr);
      uart_full = unheard = 0;
    }
    while (!uart_full && read(pty, &byte, 1) == 1) {
      avr_raise_irq(uart(UART_IRQ_INPUT), (uint8_t)byte);
      unheard = 0, heard_at = started;
    }
    /* The sketch gives its host 15 s. At full speed those must be real seconds too. */
    if (!speed && unheard > 10 * HZ && started - heard_at < 15) {
      usleep(500);
      continue;
    }
    if (!run_slice()) return 2;
    if (time_constant_ms) exposure += (sample_valve() - exposure) * -expm1(-1000.0 * SLICE / HZ / time_constant_ms);
    report_flow(reports);
    double spare = speed ? (double)SLICE / HZ / speed - (now() - started) : 0;
    if (spare > 0) usleep(spare * 1e6);
  }
}
