import type { Json } from "../../domain/core/json.ts";

/** Providers leave out any field, or send null or another type in its place. */
export const listIn = (value: Json | undefined): Json[] => (Array.isArray(value) ? value : []);
export const textIn = (value: Json | undefined): string => (typeof value === "string" ? value : "");

/** User code may throw any value, so no field of an error has a known type. */
export const fieldsOfError = (error: unknown): Record<string, unknown> => Object(error);
