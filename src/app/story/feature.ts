import { StoryEntryFields, TaskStoryFields } from "../../api/story/resolver.ts";
import type { AppFeature } from "../core/feature.ts";

export const storyApp: AppFeature = { resolvers: [TaskStoryFields, StoryEntryFields] };
