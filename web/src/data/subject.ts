// What every part of a kernel's page is given.
import type { Listing } from "./listing";
import type { Measure } from "./measures";
import type { Kernel, Report } from "./model";

export interface Subject {
  report: Report;
  kernel: Kernel;
  listing: Listing;
  measures: Measure[];
}
