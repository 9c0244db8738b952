/** The teams' names say nothing about their work, so only training can tell them apart. */
const COMPLAINTS = {
  amber: [
    "I was charged twice",
    "my invoice shows the wrong amount",
    "the refund has not reached my card",
    "please update my payment method",
  ],
  birch: [
    "the app crashes on start",
    "I get an error when I sign in",
    "the page stays blank",
    "syncing fails with a timeout",
  ],
  cedar: [
    "my parcel has not arrived",
    "the box came damaged",
    "the courier went to the wrong address",
    "the tracking number shows nothing",
  ],
};
const OPENINGS = [
  "Hello,",
  "Hi there,",
  "Good morning,",
  "Sorry to bother you, but",
  "Once again",
  "Help:",
];

export const TEAMS = Object.keys(COMPLAINTS).map((name) => ({ name }));

export const TICKETS = OPENINGS.flatMap((opening) =>
  Object.entries(COMPLAINTS).flatMap(([action, complaints]) =>
    complaints.map((complaint) => ({ state: `${opening} ${complaint}.`, action })),
  ),
);

export const TICKETS_CSV = [
  "Ticket,Message,Team",
  ...TICKETS.map(({ state, action }, at) => `${1000 + at},"${state}",${action}`),
].join("\r\n");

export const NEW_TICKETS = [
  "Why did you bill me again?",
  "Nothing loads since the update.",
  "Where is my delivery?",
  "Do you sell gift vouchers?",
];
