import { stem } from "porter2";

const FUNCTION_WORDS = new Set(
  `a about after again all also am an and any are as at be because been before being both but by can could did do does
  doing done during each for from had has have having he her here hers herself him himself his how i if in into is it its
  itself just me might more most much my myself no nor not of off on once only or other our ours out over she should so
  some such than that the their theirs them themselves then there these they this those through to too under until up us
  very was we were what when where whether which while who whom whose why will with would you your yours yourself`.split(
    /\s+/,
  ),
);

/** Forms that no stemmer joins to their word. The first of each group is that word. */
const IRREGULAR = new Map(
  `begin began begun,become became,break broke broken,bring brought,build built,buy bought,catch caught,child children,
  choose chose chosen,come came,draw drew drawn,drink drank drunk,drive drove driven,eat ate eaten,fall fell fallen,
  feed fed,feel felt,fight fought,find found,fly flew flown,foot feet,forget forgot forgotten,get got gotten,give gave given,
  go went gone goes,grow grew grown,hang hung,hear heard,hide hid hidden,hold held,keep kept,know knew known,lead led,
  learn learnt,lend lent,lose lost,make made,man men,mean meant,meet met,mouse mice,pay paid,person people,ride rode ridden,
  run ran,say said,see saw seen,seek sought,sell sold,send sent,shoot shot,show shown,sing sang sung,sit sat,sleep slept,
  speak spoke spoken,spend spent,stand stood,steal stole stolen,swim swam swum,take took taken,teach taught,tell told,
  think thought,throw threw thrown,tooth teeth,understand understood,wake woke woken,wear wore worn,wife wives,win won,
  woman women,write wrote written`
    .split(",")
    .map((group) => group.trim().split(" "))
    .flatMap(([word = "", ...forms]) => forms.map((form) => [form, word] as const)),
);

/** The word without what an apostrophe joined to it. Empty for a negated auxiliary. */
export function bareWord(word: string): string {
  if (!word.includes("'") && !word.includes("’")) return word;
  return /n['’]t$/.test(word) ? "" : word.replace(/['’](s|m|d|re|ve|ll)$/, "").replace(/['’]/g, "");
}

export const isFunctionWord = (word: string): boolean => FUNCTION_WORDS.has(word);

export function stemOf(word: string): string {
  if (!/^[a-z]+$/.test(word)) return word;
  return stem(IRREGULAR.get(word) ?? word);
}

/** `stemOf` changes no other word than one of these forms, or one with one of these endings. */
export const IRREGULAR_FORMS = [...IRREGULAR.keys()];
export const STEMMED_ENDING = /(?:[sye]|ed|ng|[aul]l|[cltg]i|[eo]r|on|sm|ic|nt)$/;
